"""A test's parameters, such as size=8 and codec=lz4, and how they are stored."""

import hashlib
import re
from collections.abc import Mapping
from functools import lru_cache

import msgspec

PREFIX = "param."
"""Opens the filter key of a parameter, as in `param.size`."""
SUITE_NAMES = ("suite", "class", "module", "package")
"""A parameter with one of these names is also the test's suite. The first that it has counts."""
MAX_PARAMETERS = 32
"""Of one test. Each becomes a filter menu, and a real test has a handful."""
MAX_TEXT_LENGTH = 200
"""Of a name or a value. Both are shown in menus and titles, and stored with every result."""
_DIGEST_LENGTH = 8

_NAME = r"[^\[\]=,/]{1,200}+"
BRACKETED_PAIRS = rf"\[({_NAME}=.*)\]"
"""How an id spells parameters, as in `parse[size=8,threads=2]`. It captures what is between the brackets."""
BETWEEN_PAIRS = re.compile(rf",(?={_NAME}=)")
"""A value may have commas, so only a comma that comes before `name=` ends one."""
NAMESAKE_NUMBER = re.compile(r" #[0-9]+$")
"""The `#2` that tells two tests of one name apart."""


def bounded(parameters: Mapping[str, str]) -> dict[str, str]:
    """The parameters within the limits: the first MAX_PARAMETERS by name, with long texts shortened."""
    return {_shortened(name): _shortened(parameters[name]) for name in sorted(parameters)[:MAX_PARAMETERS]}


def _shortened(text: str) -> str:
    """A long text ends in a digest of the whole, so that two that start alike stay different."""
    if len(text) <= MAX_TEXT_LENGTH:
        return text
    ending = f"...{hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH]}"
    return text[: MAX_TEXT_LENGTH - len(ending)] + ending


def encode(parameters: Mapping[str, str]) -> str:
    """A JSON object of texts. Equal parameters give equal text, and none give `{}`."""
    return msgspec.json.encode(parameters, order="sorted").decode()


@lru_cache(maxsize=32_768)
def decode(text: str | None) -> Mapping[str, str]:
    """The inverse of `encode`. Null, as in a result from before the column existed, gives none."""
    return msgspec.json.decode(text or "{}", type=dict[str, str])
