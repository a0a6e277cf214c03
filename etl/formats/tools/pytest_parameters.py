"""The values of `pytest.mark.parametrize` as texts that are the same on every run."""

import re
from collections.abc import Mapping

from benchlake.models.parameters import MAX_PARAMETERS, MAX_TEXT_LENGTH

# pytest-benchmark writes an object that JSON cannot hold as `UNSERIALIZABLE[<repr>]`, often with its address.
# An absolute path may name a temporary folder, or the checkout of one build.
_MAY_CHANGE = re.compile(r"^UNSERIALIZABLE\[| at 0x|^/|^[A-Za-z]:\\")


def name_parameters(params: Mapping[str, object], case: str) -> dict[str, str]:
    """A text for each parameter. `case` is what the test's id has in brackets.

    A number or a short text stands for itself. Any other value is called what the id calls it, such as `data0`.
    """
    texts = {name: _steady_text(params[name], case) for name in list(params)[:MAX_PARAMETERS]}
    words = case.split("-")
    if len(words) == len(texts) and all(text in (None, word) for text, word in zip(texts.values(), words, strict=True)):
        labels = dict(zip(texts, words, strict=True))
    else:
        labels = _labels_by_elimination(texts, case)
    return {name: labels[name] if text is None else text for name, text in texts.items()}


def _steady_text(value: object, case: str) -> str | None:
    """The value as pytest spells it in an id, or None if that text is long or may differ in the next run."""
    if isinstance(value, dict | list):
        return None
    text = str(value)
    if f"-{text}-" in f"-{case}-":
        return text
    return None if len(text) > MAX_TEXT_LENGTH or _MAY_CHANGE.search(text) else text


def _labels_by_elimination(texts: Mapping[str, str | None], case: str) -> dict[str, str]:
    """For the parameters without a text: the words of the id that the others do not account for."""
    rest = f"-{case}-"
    for text in texts.values():
        if text is not None:
            rest = rest.replace(f"-{text}-", "-", 1)
    rest = rest[1:-1] or case
    unnamed = [name for name, text in texts.items() if text is None]
    words = rest.split("-")
    return dict(zip(unnamed, words, strict=True)) if len(words) == len(unnamed) else dict.fromkeys(unnamed, rest)
