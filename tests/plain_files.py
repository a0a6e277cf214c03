"""Small files in the plain formats, and what a lake then holds."""

import json
import os

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.measurements import export
from benchlake.models.selection import Selection


def entry(value=10, **fields):
    return {"test": "parse", "value": value, "unit": "ms"} | fields


def write(path, *results, **shared):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"benchlake": 1, **shared, "results": results or [entry()]}))
    return str(path)


def write_csv(path, header, rows, written=None):
    """Each row is a result of `parse` in milliseconds, unless the header has `test`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    fixed = ("", "") if "test" in header.split(",") else ("test,", "parse,")
    lines = [f"{fixed[0]}unit,{header}", *(f"{fixed[1]}ms,{','.join(map(str, row))}" for row in rows)]
    path.write_text("\n".join(lines))
    if written:
        os.utime(path, (written, written))
    return str(path)


def days(count, **fields):
    return [entry(10 + day % 3 / 50, time=f"2026-03-{day + 1:02}T00:00:00Z", **fields) for day in range(count)]


def stored(lake, *columns):
    return load_snapshot(LakeStore(str(lake))).results.select(columns).rows()


def exported(lake, *columns):
    """These columns of each measurement and then its value in milliseconds, in the order of the history."""
    rows = export(load_snapshot(LakeStore(str(lake))), Selection()).select(*columns, "value").rows()
    return [(*row[:-1], round(row[-1] * 1000, 9)) if columns else round(row[-1] * 1000, 9) for row in rows]
