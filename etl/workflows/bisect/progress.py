"""What has been measured so far. The search is deterministic, so it resumes by being given these again."""

import fcntl
import shutil
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from benchlake.models.errors import BenchlakeError


class Pair(msgspec.Struct, tag=True):
    commits: tuple[str, str]
    values: tuple[float, float]


class Skip(msgspec.Struct, tag=True):
    commit: str
    cause: str


class Scripts(msgspec.Struct, tag=True):
    """What the files outside the work trees held when the following records were made."""

    digests: dict[str, str]


Record = Pair | Skip | Scripts


class Progress:
    def __init__(self, file: BinaryIO) -> None:
        self.skipped: dict[str, str] = {}
        self.scripts: dict[str, str] = {}
        self.resumed = 0
        self._values: dict[str, list[float]] = defaultdict(list)
        self._file = file
        self._waiting: dict[tuple[str, str], deque[tuple[float, float]]] = defaultdict(deque)
        file.seek(0)
        decoder = msgspec.json.Decoder(Record)
        whole = 0
        for line in file.readlines():
            try:
                record = decoder.decode(line[:-1])
            except msgspec.DecodeError:  # cut short by a crash
                break
            whole += len(line)
            self._note(record)
            if isinstance(record, Pair):
                self._waiting[record.commits].append(record.values)
                self.resumed += 1
        file.truncate(whole)

    def replay(self, commits: tuple[str, str]) -> tuple[float, float] | None:
        return waiting.popleft() if (waiting := self._waiting[commits]) else None

    def values_of(self, commit: str) -> list[float]:
        return self._values[commit]

    def add(self, record: Record) -> None:
        self._note(record)
        self._file.write(msgspec.json.encode(record) + b"\n")
        self._file.flush()

    def forget(self) -> None:
        self._file.truncate(0)
        self.resumed = 0
        for kept in (self.skipped, self.scripts, self._values, self._waiting):
            kept.clear()

    def _note(self, record: Record) -> None:
        if isinstance(record, Skip):
            self.skipped[record.commit] = record.cause
        elif isinstance(record, Scripts):
            self.scripts = dict(record.digests)
        else:
            for commit, value in zip(record.commits, record.values, strict=True):
                self._values[commit].append(value)


@contextmanager
def open_progress(folder: Path, *, restart: bool) -> Iterator[Progress]:
    """The folder is ours alone meanwhile. It is removed once the work is finished, or if nothing was measured."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        file = (path := folder / "progress.jsonl").open("a+b")
    except OSError as error:
        raise BenchlakeError(f"{folder}: {error.strerror}; name another folder with --work-dir") from error
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BenchlakeError(f"the same bisect is running in {folder}; wait for it, or stop it") from None
        if restart:
            file.truncate(0)
        try:
            yield Progress(file)
            file.truncate(0)
        finally:
            if not path.stat().st_size:
                shutil.rmtree(folder, ignore_errors=True)
