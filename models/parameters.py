"""A test's parameters, such as size=8 and codec=lz4, and how they are stored."""

import json
from collections.abc import Mapping
from functools import lru_cache

PREFIX = "param."
"""Opens the filter key of a parameter, as in `param.size`."""


def encode(parameters: Mapping[str, str]) -> str:
    """A JSON object of texts. Equal parameters give equal text, and none give `{}`."""
    return json.dumps(parameters, sort_keys=True, ensure_ascii=False)


@lru_cache(maxsize=32_768)
def decode(text: str | None) -> Mapping[str, str]:
    parameters: dict[str, str] = json.loads(text or "{}")
    return parameters
