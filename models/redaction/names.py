"""Masking the secrets in the names of tests, jobs and the like. A name is masked once, before its first use.

A test whose name changes loses its history, so less counts as a secret here than in a message.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from operator import attrgetter

from benchlake.models.records import Result
from benchlake.models.redaction.addresses import MASK
from benchlake.models.redaction.recognition import SHORTEST_WORD, is_plain
from benchlake.models.redaction.redactor import ADDRESSES_ONLY, Redactor, redact

_LABELS = ("job", "build", "testbed", "branch", "release", "dut_version", "commit")
_names_of = attrgetter("test_id", *_LABELS)
_SECRET_OPTION = r"((?i:token|secret|password|api-?key|bearer)[ =][\"']?)"


def masked_name(name: str, known: Redactor = ADDRESSES_ONLY) -> str:
    """The name without credentials, and without those `known` values that cannot be one of its ordinary words."""
    name = redact(name)
    present = [value for value in known.values if value in name]
    for value in sorted(present, key=lambda value: (-len(value), value)):  # one secret may contain a shorter one
        if len(value) >= SHORTEST_WORD and not is_plain(value):
            name = name.replace(value, MASK)
        else:
            # It could be an ordinary word, so it is masked only after an option such as `--token`.
            name = re.sub(_SECRET_OPTION + re.escape(value), rf"\1{MASK}", name)
    return name


def new_names(names: Iterable[str], known: Redactor = ADDRESSES_ONLY) -> dict[str, str]:
    """A map from each name that has a secret to its masked name. Names that would become equal are numbered."""
    masked = {name: masked_name(name, known) for name in sorted(set(names))}
    taken = {name for name, new in masked.items() if name == new}
    renames = {}
    for name, new in masked.items():
        if new != name:
            renames[name] = next(each for number in count(1) if (each := numbered(new, number)) not in taken)
            taken.add(renames[name])
    return renames


def numbered(name: str, number: int) -> str:
    """The name itself for 1, then `name #2` and so on. Parameters stay at the end."""
    stem = name.partition("[")[0] if name.endswith("]") else name
    return name if number == 1 else f"{stem} #{number}{name.removeprefix(stem)}"


def mask_results(results: Sequence[Result], known: Redactor) -> None:
    """Mask the secrets in the test names and labels of one file's results, in place."""
    texts = {text for result in results for text in _names_of(result) if text}
    if not known.may_change("\n".join(texts)):
        return
    _mask_test_ids(results, known)
    for label in _LABELS:
        _mask_label(results, label)


def _mask_test_ids(results: Sequence[Result], known: Redactor) -> None:
    # Tests are numbered within a run, so a history whose token was replaced on the way stays one test.
    runs = defaultdict(list)
    for result in results:
        runs[result.job, result.build or (result.start_time, result.commit), result.testbed].append(result)
    for run in runs.values():
        renames = new_names((result.test_id for result in run), known)
        for result in run:
            if result.test_id in renames:
                rename_test(result, renames[result.test_id], known)


def _mask_label(results: Sequence[Result], label: str) -> None:
    values = set(filter(None, map(attrgetter(label), results)))
    # Builds and testbeds that differ only in a secret are numbered, so that they stay apart.
    renames = new_names(values) if label in ("build", "testbed") else {value: redact(value) for value in values}
    for result in results:
        value = getattr(result, label)
        setattr(result, label, renames.get(value, value))


def rename_test(result: Result, test_id: str, known: Redactor = ADDRESSES_ONLY) -> None:
    """Give a result its masked test id, and mask its `test` dimension to match."""
    test = result.dimensions.test
    result.dimensions = result.dimensions._replace(test=test_id if test == result.test_id else masked_name(test, known))
    result.test_id = test_id
