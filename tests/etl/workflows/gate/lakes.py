"""Small lakes of made-up plain results, and the ways of judging a build against them."""

import json
from datetime import timedelta

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.ingest.context.options import IngestOptions
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.workflows.gate.candidate import check_candidate
from benchlake.etl.workflows.gate.check import CheckRequest, check_build
from benchlake.models.selection import Selection
from benchlake.models.settings import Settings
from tests.raw_files import DAY_ZERO, ingest

JITTER = (1.0, 1.003, 0.998, 1.001, 0.997, 1.002)


def entry(test="parse", value=10.0, unit="ms", **more):
    return {"test": test, "value": value, "unit": unit, **more}


class Project:
    """Each `add` is the next day's build of the job `ci`."""

    def __init__(self, folder):
        self.folder = folder
        self.lake = folder / "lake"
        self.builds = 0
        self.results = []

    def add(self, *entries, times=1, **shared):
        for _ in range(times):
            self.builds += 1
            time = (DAY_ZERO + timedelta(days=self.builds)).isoformat()
            for each in entries:
                value = each["value"] and each["value"] * JITTER[self.builds % len(JITTER)]
                self.results.append({"job": "ci", "build": self.builds, "time": time, **shared, **each, "value": value})
        return self

    def write(self, name, entries):
        path = self.folder / name
        path.write_text(json.dumps({"benchlake": 1, "results": entries}))
        return str(path)

    def store(self):
        if self.results:
            assert ingest(self.lake, self.write(f"to-{self.builds}.json", self.results)).status == "ok"
            self.results = []
        return load_snapshot(LakeStore(str(self.lake)))

    def check(self, settings=None, where=(), **request):
        snapshot = self.store()
        asked = CheckRequest(Selection.parse(dict(where).items()), **request)
        return check_build(LakeStore(str(self.lake)), snapshot, settings or Settings(), asked)

    def check_files(self, *entries, job="ci", testbed=None):
        self.store()
        path = self.write("candidate.json", entries)
        request = CheckRequest(of_files=True, job=job)
        return check_candidate(path, Settings(lake=str(self.lake)), IngestOptions(job, None, testbed), request)
