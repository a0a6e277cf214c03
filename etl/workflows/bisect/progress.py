"""What has been measured so far. The search is deterministic, so it resumes by being given these again."""

from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from benchlake.etl.workflows.measuring.work_folder import locked_folder


# The names of these classes are their tags in the file.
class Pair(msgspec.Struct, tag=True):
    """Two commits that were measured back to back, in this order."""

    commits: tuple[str, str]
    values: tuple[float, float]


class Skip(msgspec.Struct, tag=True):
    """A commit that could not be built or measured."""

    commit: str
    cause: str


class Scripts(msgspec.Struct, tag=True):
    """What the files outside the work trees held when the following records were made."""

    digests: dict[str, str]


class Ranking(msgspec.Struct, tag=True):
    """The scores by which the search chose its commits. A lake may rank them otherwise by the time that it resumes."""

    scores: dict[str, float]


ProgressRecord = Pair | Skip | Scripts | Ranking


class BisectProgress:
    """The records of one bisection, in a file with one JSON object on each line."""

    def __init__(self, file: BinaryIO) -> None:
        self.skipped: dict[str, str] = {}
        self.scripts: dict[str, str] = {}
        self.ranking: dict[str, float] = {}
        self.resumed = 0
        """How many pairs an earlier attempt left."""
        self._values: dict[str, list[float]] = defaultdict(list)
        self._file = file
        self._unreplayed: dict[tuple[str, str], deque[tuple[float, float]]] = defaultdict(deque)
        file.seek(0)
        decoder = msgspec.json.Decoder(ProgressRecord)
        intact_bytes = 0
        for line in file.readlines():
            try:
                record = decoder.decode(line[:-1])  # a line without its newline loses a brace, and fails
            except msgspec.DecodeError:  # cut short by a crash
                break
            intact_bytes += len(line)
            self._remember(record)
            if isinstance(record, Pair):
                self._unreplayed[record.commits].append(record.values)
                self.resumed += 1
        file.truncate(intact_bytes)

    def replay(self, commits: tuple[str, str]) -> tuple[float, float] | None:
        """The next values that an earlier attempt measured for these commits, or None if all have been used."""
        return waiting.popleft() if (waiting := self._unreplayed[commits]) else None

    def values_of(self, commit: str) -> list[float]:
        return self._values[commit]

    def add(self, record: ProgressRecord) -> None:
        """Append a record to the file at once, so that it survives an interruption."""
        self._remember(record)
        self._file.write(msgspec.json.encode(record) + b"\n")
        self._file.flush()

    def forget(self) -> None:
        """Drop every record, to start afresh."""
        self._file.truncate(0)
        self.resumed = 0
        for kept in (self.skipped, self.scripts, self.ranking, self._values, self._unreplayed):
            kept.clear()

    def _remember(self, record: ProgressRecord) -> None:
        if isinstance(record, Skip):
            self.skipped[record.commit] = record.cause
        elif isinstance(record, Scripts):
            self.scripts = dict(record.digests)
        elif isinstance(record, Ranking):
            self.ranking = dict(record.scores)
        else:
            for commit, value in zip(record.commits, record.values, strict=True):
                self._values[commit].append(value)


@contextmanager
def open_progress(folder: Path, *, restart: bool) -> Iterator[BisectProgress]:
    """Lock `folder`, as `locked_folder` does, and give the progress in it."""
    with locked_folder(folder, restart=restart) as file:
        yield BisectProgress(file)
