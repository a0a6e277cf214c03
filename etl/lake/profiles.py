"""The table `profiles`: a file for each profile, named by its digest. A result refers to one in its column `profile`.

A file is written before any result refers to it, and its name says what it holds. So writers never merge, a profile
that many results share is stored once, and a reader fetches only the profiles that it needs.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from hashlib import sha256
from typing import NamedTuple
from urllib.parse import unquote

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from benchlake.etl.lake import parquet
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.lake.layout import job_folder
from benchlake.etl.lake.schemas import PROFILES, PROFILES_TABLE
from benchlake.etl.storage import Entry
from benchlake.etl.storage.base import retry_conflicts
from benchlake.models.errors import DamagedLakeError
from benchlake.models.profiles.profile import FUNCTIONS, STACKS, Profile
from benchlake.models.redaction.names import masked_name
from benchlake.models.redaction.redactor import redactor_for

# 96 bits: two of a billion profiles share a digest with a chance of 1 in 10^11.
_DIGEST_LENGTH = 24
_PROFILE_FILE = re.compile(rf"{PROFILES_TABLE}/job=([^/]+)/([0-9a-f]{{{_DIGEST_LENGTH}}})\.parquet")
# `verify` leaves a file without rows in place of a damaged one. That takes a fifth of this.
_LARGEST_EMPTY_FILE = 4096
# How many profiles are fetched from S3 at once.
_PROFILES_IN_FLIGHT = 8


class ProfileId(NamedTuple):
    """What names a profile in a lake."""

    job: str
    digest: str

    @property
    def key(self) -> str:
        return f"{job_folder(PROFILES_TABLE, self.job)}/{self.digest}.parquet"


def profile_digest(files: Sequence[bytes]) -> str:
    """The digest of the profile that these files make together, in whatever order they come."""
    digests = sorted(sha256(data).digest() for data in files)
    return sha256(b"".join(digests)).hexdigest()[:_DIGEST_LENGTH]


def read_profiles(lake: LakeStore, results: pl.DataFrame) -> dict[int, Profile]:
    """The profiles of these rows of `snapshot.results`, by `result_index`. Results that share one get the same object.

    A result is left out if it has no profile, or if its file is lost. A damaged file raises DamagedLakeError.
    """
    rows = results.select("result_index", "job", "profile").drop_nulls().rows()
    owners = {index: ProfileId(job, digest) for index, job, digest in rows}
    distinct = list(dict.fromkeys(owners.values()))
    fetched = lake.storage.overlap(partial(_read, lake), distinct, _PROFILES_IN_FLIGHT)
    found = dict(zip(distinct, fetched, strict=True))
    return {index: profile for index, each in owners.items() if (profile := found[each]) is not None}


def _read(lake: LakeStore, profile_id: ProfileId) -> Profile | None:
    data = lake.read_file(profile_id.key)
    return None if data is None else decode_profile(data, lake.storage.url_of(profile_id.key))


def has_profile(lake: LakeStore, profile_id: ProfileId) -> bool:
    """True if the lake has the profile. A large file is not read for that."""
    entry = lake.storage.stat(profile_id.key)
    with suppress(DamagedLakeError):
        return entry is not None and (entry.size > _LARGEST_EMPTY_FILE or _read(lake, profile_id) is not None)
    return False


def write_profile(lake: LakeStore, profile_id: ProfileId, profile: Profile) -> None:
    """Store a profile without its secrets, in place of any file of its name."""
    data = encode_profile(profile_id.digest, without_secrets(profile))

    def attempt(_: int) -> None:
        # Even equal bytes are written: `verify` deletes an old file that no result has yet, and spares a recent one.
        stored = lake.storage.stat(profile_id.key)
        lake.storage.write(profile_id.key, data, stored.etag if stored else None)

    retry_conflicts(attempt)


def stored_profiles(lake: LakeStore) -> dict[ProfileId, Entry]:
    """Every profile that the lake has a file for."""
    matches = ((_PROFILE_FILE.fullmatch(entry.key), entry) for entry in lake.storage.walk(PROFILES_TABLE))
    return {ProfileId(unquote(match[1]), match[2]): entry for match, entry in matches if match}


def without_secrets(profile: Profile) -> Profile:
    """The profile with the secrets in its functions' names and files masked: the same object, if it has none.

    They occur in the address of a script, and in the name of a process that has its command line there.
    """
    known = redactor_for(os.environ)
    functions = profile.functions
    texts = pl.concat([functions["name"], functions["file"]]).drop_nulls().unique().to_list()
    if not known.may_change("\n".join(texts)):
        return profile
    masked = {text: new for text in texts if known.may_change(text) and (new := masked_name(text, known)) != text}
    if not masked:
        return profile
    functions = functions.with_columns(pl.col("name", "file").replace(masked))
    # Two functions may have become one.
    return Profile.from_frames(functions, profile.flat_stacks(), profile.unit, profile.samples, profile.format)


def encode_profile(digest: str, profile: Profile) -> bytes:
    """The file of one profile: a single row of PROFILES."""
    # In this order each stack begins like the one before it, which compression makes use of.
    stacks = profile.stacks.sort("stack")
    columns = {
        "profile": [digest],
        "format": [profile.format],
        "unit": [profile.unit],
        "samples": [profile.samples],
        "functions": profile.functions.to_struct().implode(),
        "stacks": stacks["stack"].cast(pl.List(pl.Int32)).implode(),
        "weights": stacks["weight"].implode(),
    }
    sink = pa.BufferOutputStream()
    pq.write_table(
        pl.DataFrame(columns, PROFILES).to_arrow(),
        sink,
        compression="zstd",
        use_dictionary=False,  # its packed bits would hide the stacks' repeats from zstd
        write_page_checksum=True,
        write_statistics=["profile"],
        store_schema=False,
    )
    return bytes(sink.getvalue())


def decode_profile(data: bytes, url: str) -> Profile | None:
    """The reverse of `encode_profile`; None for a file without rows. Raises DamagedLakeError, which names `url`."""
    with parquet.decoding(url):
        (row,) = parquet.read_groups(pa.BufferReader(data), PROFILES.names())
        if row.is_empty():
            return None
        functions = row["functions"].item().struct.unnest().cast(FUNCTIONS)
        stacks = pl.DataFrame({"stack": row["stacks"].item(), "weight": row["weights"].item()}).cast(STACKS)
        return Profile(functions, stacks, *row.select("unit", "samples", "format").row(0))
