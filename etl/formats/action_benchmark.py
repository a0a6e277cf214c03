"""The history that github-action-benchmark keeps: its `data.js`, or the JSON of `external-data-json-path`.

The repository names the job, and each of the action's suites is a testbed, as it may have had a runner of its own.
Authors and committers are never read, and of a commit's message only the subject is.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from msgspec.structs import replace

from benchlake.etl.formats.action_tools import Bench, tool_named
from benchlake.etl.formats.archives import mark_archived, read_milliseconds
from benchlake.etl.formats.building import known_facts, new_result, subject_of
from benchlake.etl.formats.decoding import log_text
from benchlake.etl.formats.shapes import Shape, convert_to, read_time, source_of
from benchlake.etl.formats.tools.namesakes import distinct_ids
from benchlake.models.errors import UnreadableFileError
from benchlake.models.history.archive_runs import CommitRuns, measured_together, numbered_build
from benchlake.models.records import Origin, Record, Result
from benchlake.models.redaction.addresses import without_credentials
from benchlake.models.redaction.mail_addresses import without_mail_addresses

_ASSIGNMENT = re.compile(r"\s*+window\.BENCHMARK_DATA\s*+=")
# The assignment is looked for in this much of a file.
_OPENING_BYTES = 256
# The action accepts a bench without a name, and one such entry must not keep out years of others.
_UNNAMED = "unnamed"
_PULL_REQUEST = re.compile(r"/pull/([0-9]{1,12})/commits/")


class ActionCommit(Shape):
    id: str
    message: str | None = None
    timestamp: str | None = None
    url: str | None = None
    tree_id: str | None = None
    """Only the commit of a push has one."""


class ActionCpu(Shape):
    brand: str | None = None
    cores: int | None = None


class ActionExtra(Shape, rename="camel"):
    python_version: str | None = None


class ActionEntry(Shape):
    """One use of the action."""

    commit: ActionCommit
    date: float
    benches: list[Bench]
    tool: str | None = None
    cpu: ActionCpu | None = None
    """With `extra`, what the action's fork for pytest says of the machine."""
    extra: ActionExtra | None = None


class ActionDocument(Shape, rename="camel"):
    entries: dict[str, list[ActionEntry]]
    repo_url: str = ""
    namesake: str = ""
    """In a stored source, the ` #2` of a test whose name its entry had before."""


def json_in_script(content: bytes) -> bytes:
    """The JSON that a `data.js` assigns to its variable. Any other content stays as it is. Nothing is ever run."""
    if not _ASSIGNMENT.match(log_text(content[:_OPENING_BYTES])):
        return content
    document = log_text(content).partition("=")[2].strip().removesuffix(";")
    if not document.startswith("{"):
        raise UnreadableFileError("BENCHMARK_DATA is not a JSON object, as github-action-benchmark writes it")
    return document.encode()


def recognises(document: object) -> bool:
    return isinstance(document, dict) and "entries" in document and ("repoUrl" in document or "lastUpdate" in document)


def read(document: object, origin: Origin) -> list[Record]:
    file = convert_to(document, ActionDocument)
    file.repo_url = without_credentials(file.repo_url)
    by_commit: dict[str, list[Result]] = defaultdict(list)
    for suite, entries in file.entries.items():
        seen = set()
        for entry in entries:
            # Resolving a merge conflict by hand may leave an entry in the file twice.
            identity = (entry.commit.id, entry.date, *(each.name for each in entry.benches))
            if identity not in seen:
                for result in _results(file, without_mail_addresses(suite), entry):
                    by_commit[result.build or ""].append(result)
            seen.add(identity)
    for first, results in by_commit.items():
        runs = CommitRuns()
        for group in measured_together(results):
            number = runs.place([(each.testbed, each.test_id) for each in group], group[0].start_time)
            for result in group:
                result.build = numbered_build(first, number)
    return [result for results in by_commit.values() for result in results]


def _results(file: ActionDocument, suite: str, entry: ActionEntry) -> Iterator[Result]:
    """Yield the results of one entry."""
    commit = entry.commit
    commit.message = subject_of(commit.message or "")
    request = _PULL_REQUEST.search(commit.url or "")
    commit.url = request and request[0]  # the rest of it repeats the repository and the commit
    commit_time = _commit_time(commit)
    time = read_milliseconds(entry.date)
    cpu = entry.cpu or ActionCpu()
    environment = known_facts(cpu=cpu.brand, cores=cpu.cores, python=entry.extra and entry.extra.python_version)
    job = file.repo_url.rstrip("/").rpartition("/")[2] or None
    for bench in entry.benches:
        bench.name = bench.name.strip() or _UNNAMED
        bench.extra = without_mail_addresses(bench.extra) if isinstance(bench.extra, str) else None
    tool = tool_named(entry.tool, entry.benches)
    tests = tool.tests(entry.benches)
    for test, test_id in zip(tests, distinct_ids([each.test_id for each in tests]), strict=True):
        ending = test_id.removeprefix(test.test_id) or file.namesake
        own = {suite: [replace(entry, benches=test.benches)]}
        source = source_of({"repoUrl": file.repo_url, "entries": own} | ({"namesake": ending} if ending else {}))
        result = new_result(test.test_id + ending, time, source, parts=test.parts)
        result.commit_subject = commit.message
        result.commit_time = commit_time
        result.repository = file.repo_url or None
        result.environment = environment
        if request:
            result.pull_request = request[1]
            result.branch = f"pull/{request[1]}"
        mark_archived(result, job, suite, commit.id)
        tool.measure(result, test.benches)
        yield result


def _commit_time(commit: ActionCommit) -> datetime | None:
    """When a pushed commit was made.

    For any other event, the action stores the author's date, which a rebase leaves behind, or that of the repository.
    """
    with suppress(UnreadableFileError):
        return read_time(commit.timestamp, None) if commit.tree_id else None
    return None
