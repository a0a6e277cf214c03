"""Whether a row's test passed, failed or was skipped, in the many ways that files say so."""

from typing import Literal

from benchlake.etl.formats.columns import InputColumn
from benchlake.etl.formats.delimited import EMPTY
from benchlake.etl.formats.plain_names import fold_name

RowOutcome = Literal["passed", "failed", "skipped"]
KEYS = ("passed", "status", "failed", "skipped", "exit_code", "error")

_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "wahr", "vrai"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "falsch", "faux"), False),
}
_WORDS: dict[RowOutcome, str] = {
    "passed": "pass passed ok success successful succeeded complete completed done finished",
    "failed": "fail failed failure error errored err timeout timedout crash crashed panic exception abort aborted "
    "killed oom broken notok nok cancelled canceled interrupted invalid",
    "skipped": "skip skipped ignored disabled notrun pending unsupported",
}
_OUTCOMES = {word: outcome for outcome, words in _WORDS.items() for word in words.split()}


def truth_of(cell: object) -> bool | None:
    """True or False for the many spellings of yes and no; otherwise None."""
    return _TRUTHS.get(str(cell).lower())


def is_outcome(cell: object) -> bool:
    """Whether the cell is a boolean, or a word such as `passed` or `timeout`."""
    return isinstance(cell, bool) or (isinstance(cell, str) and fold_name(cell) in _OUTCOMES)


def read_outcomes(column: InputColumn, key: str) -> list[RowOutcome | None]:
    """Each row's outcome, from a column with one of KEYS; None where the cell does not give one."""
    texts = [None if cell is None else str(cell) for cell in column.typed(str | int | float | bool)]
    outcomes: dict[str | None, RowOutcome | None] = {None: None, "": None}
    for row, text in enumerate(texts):
        if text is not None and text not in outcomes:
            try:
                outcomes[text] = _outcome(text, key)
            except KeyError:
                known = "passed, failed nor skipped" if key == "status" else "true nor false"
                cure = "write one of them, or name the column `param.NAME` if it is a parameter"
                raise column.fault(row, f"is neither {known}; {cure}") from None
    return [outcomes[text] for text in texts]


def _outcome(text: str, key: str) -> RowOutcome | None:
    """The outcome that a cell gives under this key, or None. Raises KeyError if the text means nothing there."""
    truth = truth_of(text)
    # A number may be an error's code, or a margin of error.
    if key == "error" and not (truth is None and text.replace(".", "").isdigit()):
        return None if truth is False or text.lower() in EMPTY else "failed"
    if key == "exit_code":
        return "passed" if text in ("0", "0.0") else "failed"
    if key in ("error", "failed", "skipped"):
        return _OUTCOMES[key] if _TRUTHS[text.lower()] else None
    # A status of 0 may be an exit status, or mean false.
    if truth is not None and not (key == "status" and text[0].isdigit()):
        return "passed" if truth else "failed"
    return _OUTCOMES[fold_name(text)]
