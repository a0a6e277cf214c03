"""What cannot be derived, such as triage and alert ids: records that are only ever appended, a JSON line each."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import msgspec

from etl.lake.lake import Lake
from models.errors import DamagedLakeError

R = TypeVar("R")
FOLDER = "records"


class Journal(Generic[R]):
    def __init__(self, name: str, kind: type[R]) -> None:
        self.key = f"{FOLDER}/{name}.jsonl"
        self._decoder = msgspec.json.Decoder(kind)

    def read(self, lake: Lake) -> list[R]:
        """Oldest first."""
        stored = lake.storage.read_optional(self.key)
        return self._decode(lake, stored.data if stored else b"")

    def append(self, lake: Lake, records: Sequence[R]) -> None:
        """A record that is already there, as after a write whose answer was lost, is not added again."""
        if records:
            self.extend(lake, lambda stored: [record for record in records if record not in stored])

    def extend(self, lake: Lake, choose: Callable[[list[R]], Sequence[R]]) -> None:
        """Append what `choose` gives for the stored records. It is asked again if another writer came between."""

        def change(data: bytes | None) -> bytes | None:
            added = choose(self._decode(lake, data or b""))
            return (data or b"") + msgspec.json.Encoder().encode_lines(added) if added else data

        lake.storage.update(self.key, change)

    def _decode(self, lake: Lake, data: bytes) -> list[R]:
        try:
            return self._decoder.decode_lines(data)
        except msgspec.DecodeError as error:
            url = lake.storage.url_of(self.key)
            raise DamagedLakeError(f"{url} is damaged ({error}); mend that line or restore the file") from error
