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
from benchlake.etl.ingest.unfinished import LAST_KEY
from benchlake.etl.storage.disk import DiskStorage
from benchlake.etl.testbed.agent.methods import Measured
from benchlake.etl.testbed.agent.plan import Iperf3, JsonCommand, Settings, Test, Traffic, stored_id
from benchlake.models.credentials import ADDRESSES_ONLY

_CSIT_ID = re.compile(r"tests\.[\w-]+\.perf(?:\.[\w-]{1,200}){2,}", re.ASCII)


class Run(NamedTuple):
    """But for the folder, these are the plain format's shared keys."""

    folder: Path
    job: str
    build: str
    testbed: str | None = None
    version: str | None = None
    commit: str | None = None
    branch: str | None = None
    repository: str | None = None

    def facts(self) -> Json:
        """Job and build are left to the path, so that a run can be moved."""
        return {name: value for name, value in self._asdict().items() if value and name not in self._fields[:3]}


class Outcome(NamedTuple):
    test: Test
    start: datetime
    end: datetime
    measured: Measured | None
    message: str = ""
    """Empty exactly if the test passed."""


def write_result(run: Run, settings: Settings, outcome: Outcome) -> None:
    spec = outcome.test.spec
    document = _csit(run, settings, outcome, spec) if isinstance(spec, Traffic) else _plain(run, settings, outcome)
    write_document(run.folder, f"{_stem(stored_id(outcome.test))}.info.json", document)


def write_span(run: Run, start: datetime, end: datetime) -> None:
    write_document(run.folder, LAST_KEY, csit_model.suite_document("tests", "", start, end, []))


def write_document(folder: Path, key: str, document: Json) -> None:
    """Addresses in it lose their credentials, such as those that the plan's own texts hold."""
    DiskStorage(folder).update(key, lambda _: ADDRESSES_ONLY.json(json.dumps(document, indent=1)).encode())


def _stem(test_id: str) -> str:
    """The digest keeps apart the names that differ only in case or punctuation."""
    if _CSIT_ID.fullmatch(test_id):
        return test_id.replace(".", "/")
    words = re.sub(r"[^a-z0-9]+", "-", test_id.lower()).strip("-")[:100]
    return f"tests/{words or 'test'}-{hashlib.sha256(test_id.encode()).hexdigest()[:10]}"


def _plain(run: Run, settings: Settings, outcome: Outcome) -> Json:
    test = outcome.test
    measured = outcome.measured
    result = {
        "test": test.spec.name,
        "params": test.parameters,
        "tags": test.tags,
        "passed": not outcome.message,
        "message": outcome.message,
        "duration": (outcome.end - outcome.start).total_seconds(),
        **(measured.result | {"telemetry": measured.telemetry} if measured else {}),
    }
    return {
        "benchlake": 1,
        **run.facts(),
        "hosts": settings.hosts,
        "time": outcome.start.isoformat(),
        "results": [result],
    }


def _csit(run: Run, settings: Settings, outcome: Outcome, spec: Traffic) -> Json:
    test = outcome.test
    (result, lines) = outcome.measured or ({"type": "unknown"}, [])
    generator, generator_version = _generator(spec)
    facts = run.facts()
    return csit_model.header(outcome.start, outcome.end) | {
        "test_id": test.id,
        "test_name_long": test.id,
        "test_name_short": spec.name,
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
        "result": result,
        "telemetry": [base64.b64encode(zlib.compress("\n".join(lines).encode(), 9)).decode()] if lines else [],
        **facts,
    }


def _generator(spec: Traffic) -> tuple[str, str]:
    if isinstance(spec.generator, JsonCommand):
        return spec.generator.name, spec.generator.version
    return "iperf" if isinstance(spec.generator, Iperf3) else "simulated", ""
