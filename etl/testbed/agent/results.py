"""A run's folder in the key layout: CSIT's model for traffic tests, the plain format for timed ones."""

import base64
import hashlib
import json
import re
import zlib
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from benchlake.etl.formats import csit_model
from benchlake.etl.formats.csit_model import Json
from benchlake.etl.ingest.discovery.unfinished import LAST_KEY
from benchlake.etl.storage.disk import DiskStorage
from benchlake.etl.testbed.agent.methods import MethodResult
from benchlake.etl.testbed.agent.plan import Iperf3, JsonCommand, PlannedTest, PlanSettings, Traffic, stored_id
from benchlake.models.redaction.redactor import ADDRESSES_ONLY

_CSIT_ID = re.compile(r"tests\.[\w-]+\.perf(?:\.[\w-]{1,200}){2,}", re.ASCII)
_STEM_LENGTH = 100  # leaves room for the digest and the ending within a file name's 255 bytes
_DIGEST_LENGTH = 10  # 40 bits, which is ample for the 10,000 tests that a plan may have


class RunFolder(NamedTuple):
    """Where a run is written, and what is known of it. The fields after `folder` are the plain format's shared keys."""

    folder: Path
    job: str
    build: str
    testbed: str | None = None
    version: str | None = None
    commit: str | None = None
    branch: str | None = None
    repository: str | None = None

    def facts(self) -> Json:
        """The keys that go into each file. Job and build are left to the path, so that a run can be moved."""
        in_path = ("folder", "job", "build")
        return {name: value for name, value in self._asdict().items() if value and name not in in_path}


class TestOutcome(NamedTuple):
    """What became of one test: its measurements, or why it has none."""

    test: PlannedTest
    start: datetime
    end: datetime
    measured: MethodResult | None
    message: str = ""
    """Empty exactly if the test passed."""


def write_result(run: RunFolder, settings: PlanSettings, outcome: TestOutcome) -> None:
    """Write the test's file, after its profile, so that no reader finds a result whose profile is missing."""
    spec = outcome.test.spec
    stem = _file_stem(stored_id(outcome.test))
    profile = outcome.measured.profile if outcome.measured else None
    reference = _write_profile(run.folder, f"{stem}.pprof", profile) if profile else {}
    document = (
        _csit_document(run, settings, outcome, spec) | reference
        if isinstance(spec, Traffic)
        else _plain_document(run, settings, outcome, reference)
    )
    write_document(run.folder, f"{stem}.info.json", document)


def write_span(run: RunFolder, start: datetime, end: datetime) -> None:
    """Write the suite file, which has the run's start and end and tells `ingest` that the run is finished."""
    write_document(run.folder, LAST_KEY, csit_model.suite_document("tests", "", start, end, []))


def write_document(folder: Path, key: str, document: Json) -> None:
    """Write a JSON file. Addresses in it lose their credentials, such as those that the plan's own texts hold."""
    DiskStorage(folder).update(key, lambda _: ADDRESSES_ONLY.json(json.dumps(document, indent=1)).encode())


def _write_profile(folder: Path, key: str, profile: bytes) -> Json:
    """Write a profile, and return the key with which a result beside it names it."""
    DiskStorage(folder).update(key, lambda _: profile)
    return {"profile": key.rpartition("/")[2]}


def _file_stem(test_id: str) -> str:
    """The path of a test's file within the run, without its ending. A CSIT id gets the path that CSIT gives it."""
    if _CSIT_ID.fullmatch(test_id):
        return test_id.replace(".", "/")
    words = re.sub(r"[^a-z0-9]+", "-", test_id.lower()).strip("-")[:_STEM_LENGTH]
    # The digest keeps apart the names that differ only in case or punctuation.
    digest = hashlib.sha256(test_id.encode()).hexdigest()[:_DIGEST_LENGTH]
    return f"tests/{words or 'test'}-{digest}"


def _plain_document(run: RunFolder, settings: PlanSettings, outcome: TestOutcome, profile: Json) -> Json:
    test = outcome.test
    measured = outcome.measured
    result = {
        "test": test.spec.name,
        "params": test.parameters,
        **_parameters_in_name(test),
        "tags": test.tags,
        "passed": not outcome.message,
        "message": outcome.message,
        "duration": (outcome.end - outcome.start).total_seconds(),
        **(measured.result | {"telemetry": measured.telemetry} if measured else {}),
        **profile,
    }
    return {
        "benchlake": 1,
        **run.facts(),
        "hosts": settings.hosts,
        "time": outcome.start.isoformat(),
        "results": [result],
    }


def _csit_document(run: RunFolder, settings: PlanSettings, outcome: TestOutcome, spec: Traffic) -> Json:
    test = outcome.test
    measured = outcome.measured or MethodResult({"type": "unknown"}, [])
    generator, generator_version = _generator_and_version(spec)
    facts = run.facts()
    return csit_model.header(outcome.start, outcome.end) | {
        "test_id": test.id,
        "test_name_long": test.id,
        "test_name_short": spec.name,
        **_parameters_in_name(test),
        "test_type": test.method,
        "test_documentation": spec.description,
        "tags": test.tags,
        "dut_type": settings.dut,
        "dut_version": facts.pop("version", ""),
        "tg_type": generator,
        "tg_version": generator_version,
        "hosts": sorted(set(settings.hosts)),
        "passed": not outcome.message,
        "message": outcome.message,
        "result": measured.result,
        "telemetry": [_compress_lines(measured.telemetry)] if measured.telemetry else [],
        **facts,
    }


def _parameters_in_name(test: PlannedTest) -> Json:
    """The key for the parameters that the name spells out, which a reader cannot find in the id. Empty if none."""
    return {"name_params": test.parameters_in_name} if test.parameters_in_name else {}


def _compress_lines(lines: list[str]) -> str:
    """Telemetry as CSIT's model holds it: one zlib stream, in base64."""
    compressed = zlib.compress("\n".join(lines).encode(), zlib.Z_BEST_COMPRESSION)
    return base64.b64encode(compressed).decode()


def _generator_and_version(spec: Traffic) -> tuple[str, str]:
    if isinstance(spec.generator, JsonCommand):
        return spec.generator.name, spec.generator.version
    return "iperf" if isinstance(spec.generator, Iperf3) else "simulated", ""
