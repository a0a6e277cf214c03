"""The suite and the parameters of a Rust benchmark, for Criterion's folder and for all that `cargo bench` prints."""

import re

from benchlake.etl.formats.name_parts import NameParts, slashed_parameters
from benchlake.models.parameters import NAMESAKE_NUMBER

_RUST_PATH = re.compile(r"(\w+(?:::\w+)*)::\w+")


def criterion_parts(full_id: str) -> NameParts:
    """`pack/lz4/size=64` has the suite `pack`, which is its group, and the parameters arg1=lz4 and size=64.

    The parts go by position, because `pack/64` does not say whether 64 is a function or an input. Without a group, the
    suite of `codec::pack` is its module, as in libtest.
    """
    name = NAMESAKE_NUMBER.sub("", full_id)
    if parameters := slashed_parameters(name, {}):
        return NameParts(parameters, name.partition("/")[0] or None)
    path = _RUST_PATH.fullmatch(name)
    return NameParts({}, path[1] if path else None)
