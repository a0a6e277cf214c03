"""FD.io CSIT's `*.info.json` files, from model version 1.0.0 on."""

import re

from benchlake.etl.formats import csit_results, fields
from benchlake.etl.formats.building import MAX_TEST_ID_LENGTH
from benchlake.etl.formats.decoding import encode_source
from benchlake.etl.formats.fields import Document
from benchlake.etl.formats.name_parts import split_bracketed_pairs
from benchlake.models.csit.test_names import parse_test_id
from benchlake.models.csit.vpp_versions import VPP_REPOSITORY, commit_of
from benchlake.models.errors import UnreadableFileError
from benchlake.models.records import Origin, Record, Result, RunSpan

_NEWEST_MODEL = (1, 5, 1)
# Before this one, a test's id is its file's path.
_FIRST_MODEL_WITH_IDS = (1, 1)
_MODEL_VERSION = re.compile(r"([0-9]{1,9})\.([0-9]{1,9})(?:\.([0-9]{1,9}))?(?:[-+].*)?")
_EXTENSIONS = re.compile(r"(?:\.output)?(?:\.info)?(?:\.json)?(?:\.gz)?$")
_SUITE_FILES = ("suite", "setup", "teardown")
_SUITE_FIELDS = ("suite_name", "suite_id", "suite_documentation")
_IDENTIFYING_FIELDS = ("test_id", "test_name_long", "start_time", *_SUITE_FIELDS)


def recognises(document: object) -> bool:
    return isinstance(document, dict) and any(name in document for name in _IDENTIFYING_FIELDS)


def read(document: Document, origin: Origin) -> list[Record]:
    """A test's result, the span of the run from its top suite, or nothing from the other suites."""
    model = _model_version(document)
    if "test_id" not in document:
        stem = _EXTENSIONS.sub("", origin.path, count=1)
        if stem == "tests/suite":
            start_time = fields.essential_time(document, "start_time")
            return [RunSpan(start_time, fields.optional_seconds(document, "duration", damage=[]))]
        if stem.rpartition("/")[2] in _SUITE_FILES or _is_suite(document):
            return []
        if model < _FIRST_MODEL_WITH_IDS:
            # The id goes into the stored source, which then reads the same from any place.
            document["test_id"] = stem.replace("/", ".").lower()
    return [_read_test(document, origin, newer=model > _NEWEST_MODEL)]


def _model_version(document: Document) -> tuple[int, ...]:
    """The file's model version as three numbers. Any but 1.x refuses the file."""
    version = fields.essential(document, "version", str)
    match = _MODEL_VERSION.fullmatch(version)
    if not match:
        raise UnreadableFileError(f"version {version[:40]!r} is not a CSIT model version such as 1.5.1")
    model = tuple(map(int, match.groups("0")))
    if model[0] == 0:
        raise UnreadableFileError(f"CSIT model version {version[:40]!r} is a draft; 1.0.0 is the first that is read")
    if model[0] > 1:
        raise UnreadableFileError(f"CSIT model version {version[:40]!r} is not known; this benchlake reads 1.x")
    return model


def _is_suite(document: Document) -> bool:
    return "passed" not in document and any(name in document for name in _SUITE_FIELDS)


def _test_id(document: Document) -> str:
    test_id = fields.clean(fields.essential(document, "test_id", str))
    if not test_id.strip():
        raise UnreadableFileError("test_id is empty")
    if len(test_id) > MAX_TEST_ID_LENGTH:
        raise UnreadableFileError(f"test_id is longer than the limit of {MAX_TEST_ID_LENGTH} characters")
    return test_id


def _agent_parameters(test_id: str, document: Document) -> dict[str, str]:
    """The matrix parameters of one of the agent's tests. CSIT's own tests have none."""
    parameters = split_bracketed_pairs(test_id)[1] if test_id.endswith("]") else {}
    if isinstance(in_name := document.get("name_params"), dict):
        parameters |= {fields.clean(name): fields.clean(str(value)) for name, value in in_name.items()}
    return parameters


def _read_test(document: Document, origin: Origin, newer: bool) -> Result:
    """The result of one test. `newer` says that its model is newer than any that this code knows."""
    test_id = _test_id(document)
    damage: list[str] = []
    result = Result(
        test_id=test_id,
        start_time=fields.essential_time(document, "start_time"),
        passed=fields.essential(document, "passed", bool),
        dimensions=parse_test_id(test_id, origin.testbed),
        duration=fields.optional_seconds(document, "duration", damage),
        message=fields.optional_text(document, "message", damage) or "",
        hosts=fields.optional_texts(document, "hosts", damage),
        tags=fields.optional_texts(document, "tags", damage),
        dut_version=fields.optional_text(document, "dut_version", damage),
        tg_type=fields.optional_text(document, "tg_type", damage),
        tg_version=fields.optional_text(document, "tg_version", damage),
        telemetry=fields.optional_texts(document, "telemetry", damage),
        damage=damage,
    )
    dut_type = fields.optional_text(document, "dut_type", damage) or result.dimensions.dut or ""
    if result.dut_version and dut_type.lower() == "vpp":
        result.commit = commit_of(result.dut_version)
        result.repository = VPP_REPOSITORY
    # The agent adds these to the model. The checkout that held its plan need not be VPP's.
    added = ("testbed", "branch") if result.commit else ("testbed", "branch", "commit", "repository")
    for name in added:
        if name in document:
            setattr(result, name, fields.optional_text(document, name, damage))
    if profile := fields.optional_text(document, "profile", damage):
        result.profiles = (profile,)
    result.parameters = _agent_parameters(test_id, document)
    # Telemetry and histograms have tables of their own, so the stored source leaves them out.
    document.pop("telemetry", None)
    histograms = csit_results.take_histograms(document.get("result"), damage if result.passed else [])
    if result.passed:
        result.measurements = csit_results.measure(fields.essential(document, "result", dict), damage, newer)
        result.histograms = histograms
    result.source = encode_source(document)
    return result
