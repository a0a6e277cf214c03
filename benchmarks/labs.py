"""The simulated labs that the suites use. Each is written once, and kept for later runs.

`python -m benchmarks.labs` writes labs ahead of a run.
"""

import argparse
import json
import shutil
import sys
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import msgspec

from benchlake.etl.testbed.simulator import LabSize, LabTruth, write_sized_lab
from benchlake.etl.workers.executors import process_pool
from benchmarks.csit_parquet import write_csit_parquet

CHECKOUT = Path(__file__).resolve().parent.parent
LAST_DAY = date(2026, 12, 31)
FULL = "full"
SMALL = "small"
CSIT_SUFFIX = "-csit"
"""After a lab's name, it names the same results as CSIT's Parquet lake."""

# Only the day's lab compresses telemetry as hard as CSIT does. That doubles the time to write a lab.
_FULL_LABS = {
    "lab1": LabSize(days=1),
    "lab130": LabSize(days=130, releases=True, quick_compression=True),
    "lab130plain": LabSize(days=130, releases=True, telemetry=False),
    "lab1300": LabSize(days=1300, releases=True, telemetry=False),
}
# 40 days hold two planted changes, and 21 tests are one suite of each family.
LABS = {
    FULL: _FULL_LABS,
    SMALL: {name: replace(size, days=min(size.days, 40), testbeds=2, tests=21) for name, size in _FULL_LABS.items()},
}


@dataclass(frozen=True)
class Lab:
    """A lab's folder. It has `truth.json`, and either `raw` or `csit_lake`."""

    folder: Path

    @property
    def raw(self) -> Path:
        return self.folder / "raw"

    @property
    def csit_lake(self) -> Path:
        return self.folder / "csit-lake"

    @property
    def truth_file(self) -> Path:
        """It is written last, so a lab without it was interrupted."""
        return self.folder / "truth.json"

    @property
    def truth(self) -> LabTruth:
        return msgspec.json.decode(self.truth_file.read_bytes(), type=LabTruth)

    @property
    def results(self) -> int:
        return self.truth.results


def add_lab_options(parser: argparse.ArgumentParser) -> None:
    """Add `--work` and `--size`."""
    parser.add_argument(
        "--work", type=Path, default=CHECKOUT / "build/benchmarks", metavar="DIR", help="keep the simulated labs here"
    )
    parser.add_argument(
        "--size", choices=LABS, default=FULL, help="`small` only shows that the cases run (default: full)"
    )


def labs_folder(work: Path, size: str) -> Path:
    """Return the folder for the labs and lakes of one size, and make it if it is missing."""
    folder = work.resolve() / size
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def write_missing_lab(folder: Path, name: str, size: str) -> Lab:
    """Return the lab `name` in `folder`, after writing it if it is not complete.

    It forks, so call it only in a process that has not used polars.
    """
    lab = Lab(folder / name)
    if lab.truth_file.exists():
        return lab
    source = write_missing_lab(folder, name.removesuffix(CSIT_SUFFIX), size) if name.endswith(CSIT_SUFFIX) else None
    print(f"Writing {lab.folder}", file=sys.stderr)
    shutil.rmtree(lab.folder, ignore_errors=True)
    with process_pool() as executor:
        if source:
            write_csit_parquet(source.raw, lab.csit_lake, executor)
            truth = source.truth
        else:
            truth = write_sized_lab(lab.raw, LABS[size][name], last_day=LAST_DAY, executor=executor)
    lab.truth_file.write_text(json.dumps(msgspec.to_builtins(truth), indent=1))
    return lab


def main() -> None:
    names = [name + suffix for name in _FULL_LABS for suffix in ("", CSIT_SUFFIX)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.labs", description=__doc__)
    parser.add_argument("labs", nargs="+", choices=names, metavar="LAB", help=", ".join(names))
    add_lab_options(parser)
    arguments = parser.parse_args()
    for name in arguments.labs:
        lab = write_missing_lab(labs_folder(arguments.work, arguments.size), name, arguments.size)
        print(f"{lab.folder}: {lab.results:,} results, {len(lab.truth.changes)} planted changes")


if __name__ == "__main__":
    main()
