"""A small lab with two regressions, for tests that triage."""

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.triage.triaged_alerts import load_triaged_alerts
from tests.raw_files import RawFiles, mrr


def make_lab(folder, lake, wide_tests=1):
    """Ingest a lab in which `wide_tests` tests drop at build 9, and one other at build 17."""
    raw = RawFiles(folder / "raw")
    drops = {f"wide{number:02}": 9 for number in range(wide_tests)} | {"lone": 17}
    for offset, (name, drop) in enumerate(drops.items()):
        for build in range(1, 23):
            raw.add(build, name, result=mrr((10e6 if build < drop else 8e6) + (build + offset) % 3 * 1e4))
    raw.ingest(lake)
    return lake


def triaged_alerts_of(lake):
    opened = LakeStore(str(lake))
    return load_triaged_alerts(opened, load_snapshot(opened))


def fields_of(lake, alert_id):
    alert = triaged_alerts_of(lake).require(alert_id)
    return alert.status, alert.owner, alert.bug, alert.note
