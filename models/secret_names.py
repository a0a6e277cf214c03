"""Taking secrets out of names. A name identifies something, so it is cleaned once, before its first use.

A test whose name changes loses its history, so less counts as a secret here than in a message.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from operator import attrgetter

from benchlake.models.credentials import ADDRESSES_ONLY, MASK, SHORTEST_WORD, Redactor, is_plain, redact
from benchlake.models.records import Result

_LABELS = ("job", "build", "testbed", "branch", "release", "dut_version", "commit")
_names_of = attrgetter("test_id", *_LABELS)
_SECRET_OPTION = r"((?i:token|secret|password|api-?key|bearer)[ =][\"']?)"


def masked_name(name: str, known: Redactor = ADDRESSES_ONLY) -> str:
    """The name without credentials, and without those `known` values that cannot be one of its ordinary words."""
    name = redact(name)
    for value in sorted((value for value in known.values if value in name), key=lambda value: (-len(value), value)):
        if len(value) >= SHORTEST_WORD and not is_plain(value):
            name = name.replace(value, MASK)
        else:
            name = re.sub(_SECRET_OPTION + re.escape(value), rf"\1{MASK}", name)
    return name


def new_names(names: Iterable[str], known: Redactor = ADDRESSES_ONLY) -> dict[str, str]:
    """The masked name of each that has a secret. Names that differ in nothing else are numbered, so none are merged."""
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
    """Clean the names and labels of one file's results, in place."""
    texts = {text for result in results for text in _names_of(result) if text}
    if not known.may_change("\n".join(texts)):
        return
    # Tests are numbered within a run, so a history whose token was replaced on the way stays one test.
    runs = defaultdict(list)
    for result in results:
        runs[result.job, result.build or (result.start_time, result.commit), result.testbed].append(result)
    for own in runs.values():
        renames = new_names((result.test_id for result in own), known)
        for result in own:
            if result.test_id in renames:
                rename(result, renames[result.test_id], known)
    for label in _LABELS:
        labels = filter(None, map(attrgetter(label), results))
        renames = new_names(labels) if label in ("build", "testbed") else {each: redact(each) for each in set(labels)}
        for result in results:
            setattr(result, label, renames.get(getattr(result, label), getattr(result, label)))


def rename(result: Result, test_id: str, known: Redactor = ADDRESSES_ONLY) -> None:
    """Give a result its masked name."""
    test = result.dimensions.test
    result.dimensions = result.dimensions._replace(test=test_id if test == result.test_id else masked_name(test, known))
    result.test_id = test_id
