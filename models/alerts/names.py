"""Naming some tests in a few words, where they have no scope: by their names, their parameters or their suites."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from benchlake.models.parameterised import value_order

# A title has to fit one line of a list. Beyond this many items or characters, it counts the rest.
MOST_NAMED = 3
LONGEST_LIST = 45
# Names without their suite are all that tells alerts apart, so they may take more of the line.
LONGEST_SHORT_LIST = 75
LONGEST_SUITE = 30
LONGEST_VALUE = 24
MOST_PARAMETERS = 2

# `file.py::` and `package.Class.` end at their last separator, and `group/` at its first. Brackets hold parameters.
_SUITE_IN_NAME = re.compile(r"([^\s\[(]+)::|([\w.]+)\.(?=[^\W\d]\w*(?:$|[\[(/]))|([^\s\[(/]+)/")
_BEFORE_PART_OF_SUITE = re.compile(r"(?=::|/|\.(?![a-z]{1,3}(?:$|::)))")  # not before `.py`
_AFTER_SUITE = re.compile(r"::|[./]| > ")
_WORD_OR_SEPARATOR = re.compile(r"[^\W_]+|.", re.DOTALL)
_COMMA_OR_BRACKET = re.compile(r"[,\[\]]")
_WORDY = re.compile(r"(?!(?i:true|false|none)$)…?[A-Za-z]{3}")  # such a value needs no key


class NamedTest(NamedTuple):
    name: str
    base: str
    """The name without its parameters."""
    suite: str | None
    parameters: Mapping[str, str]
    """Only those that have several values in the lake."""


def suite_in_name(name: str) -> str | None:
    """The module, class or group that a name begins with, for a test whose file names no suite."""
    found = _SUITE_IN_NAME.match(name)
    return next(filter(None, found.groups())) if found else None


def suite_labels(suites: Sequence[str]) -> dict[str, str]:
    """What titles call each of a job's suites. Long names lose the package and the class that they all share."""
    if len(suites) < 2 or max(map(len, suites)) <= LONGEST_SUITE:
        return {suite: suite for suite in suites}
    parts = [_BEFORE_PART_OF_SUITE.split(suite) for suite in suites]
    head, tail = _shared_ends(parts)
    labels = ("".join(each[len(head) : len(each) - len(tail)]).lstrip("./:") for each in parts)
    return {suite: label or suite for suite, label in zip(suites, labels, strict=True)}


def listed(values: Sequence[str], plural: str) -> str:
    """`a, b and c`, or their number if there are more."""
    if len(values) > MOST_NAMED:
        return f"{len(values)} {plural}"
    return " and ".join(filter(None, [", ".join(values[:-1]), *values[-1:]]))


def shortened(values: Sequence[str], plural: str) -> str:
    """`a, b and c`, or `a, b and 2 more suites`."""
    if len(values) <= MOST_NAMED:
        return listed(values, plural)
    first = values[: MOST_NAMED - 1]
    return f"{', '.join(first)} and {len(values) - len(first)} more {plural}"


def can_list(names: Sequence[str], longest: int = LONGEST_LIST) -> bool:
    """True if these distinct names fit in a title."""
    return len(names) == 1 or (len(names) <= MOST_NAMED and len(listed(names, "")) <= longest)


def name_tests(tests: Sequence[NamedTest], labels: Mapping[str, str]) -> str:
    """Such as `load and parse`, `pack with size=8,64 (2 tests)` or `test_merge and 7 more, most in test_db.py`.

    The clearest test comes first. `labels` has every suite of their job, from `suite_labels`.
    """
    tests = list({test.name: test for test in tests}.values())
    names = sorted(test.name for test in tests)
    if can_list(names) and len(names[0]) <= LONGEST_SHORT_LIST:
        return listed(names, "")
    where = _in_suites([labels[test.suite] for test in tests if test.suite], len(tests)) if len(labels) > 1 else ""
    short = [_short_name(test) for test in tests]
    if len(set(short)) < len(short):  # only their suites tell them apart
        return _listed_briefly(names) or (_by_parameters(tests) or _first_and_more(tests)) + where
    if subject := _listed_briefly(sorted(short)):
        return subject + where if len(subject + where) <= LONGEST_SHORT_LIST else subject
    return (_by_parameters(tests) or _first_and_more(tests)) + where


def _short_name(test: NamedTest) -> str:
    """Without its suite. If it is still long, it keeps only the parameters that vary, and only the ends of values."""
    name = _without_suite(test.name, test.suite)
    if len(name) <= LONGEST_LIST or test.base == test.name:
        return name
    pairs = [value if _WORDY.match(value) else f"{key}={value}" for key, value in _clipped_parameters(test).items()]
    return _without_suite(test.base, test.suite) + (f"[{','.join(pairs)}]" if pairs else "")


def _clipped_parameters(test: NamedTest) -> dict[str, str]:
    """A long value is often a path, whose end tells most."""
    return {
        key: value if len(value) <= LONGEST_VALUE else f"…{value[-LONGEST_VALUE:]}"
        for key, value in test.parameters.items()
    }


def _without_suite(name: str, suite: str | None) -> str:
    if suite and name.startswith(suite) and (separator := _AFTER_SUITE.match(name, len(suite))):
        rest = name[separator.end() :]
        # What follows `fib/` may be a mere number.
        return rest if rest[:1].isalpha() else name
    return name


def _listed_briefly(names: list[str]) -> str | None:
    """All of the names, if they fit: as they are, or with what they share said once, as in `get_{hit,miss}`."""
    if can_list(names, LONGEST_SHORT_LIST):
        return listed(names, "")
    if len(names) > MOST_NAMED:
        return None
    words = [_WORD_OR_SEPARATOR.findall(name) for name in names]
    head, tail = _shared_ends(words)
    middles = ["".join(each[len(head) : len(each) - len(tail)]) for each in words]
    text = f"{''.join(head)}{{{','.join(middles)}}}{''.join(tail)}"
    is_readable = all(each and not _COMMA_OR_BRACKET.search(each) for each in middles)
    return text if is_readable and len(text) <= LONGEST_SHORT_LIST else None


def _shared_ends(names: Sequence[list[str]]) -> tuple[list[str], list[str]]:
    """The parts with which all of these names begin, and those with which the rest of each ends."""

    def shared_start(lists: Sequence[list[str]]) -> list[str]:
        return [parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, zip(*lists, strict=False))]

    head = shared_start(names)
    return head, shared_start([each[len(head) :][::-1] for each in names])[::-1]


def _by_parameters(tests: Sequence[NamedTest]) -> str | None:
    """The few functions that the tests are cases of, with the parameters in which they differ least."""
    bases = sorted({_without_suite(test.base, test.suite) for test in tests})
    if len(bases) == len(tests) or not can_list(bases):
        return None
    settings = [_clipped_parameters(test) for test in tests]
    keys = [key for key in settings[0] if all(key in each for each in settings)]
    values = {key: sorted({each[key] for each in settings}, key=value_order) for key in keys}
    terms: list[str] = []
    for key in sorted(keys, key=lambda key: len(values[key]))[:MOST_PARAMETERS]:
        term = f"{key}={','.join(values[key])}"
        if len(values[key]) <= MOST_NAMED and len(listed([*terms, term], "")) <= LONGEST_LIST:
            terms.append(term)
    return " with ".join(filter(None, [listed(bases, ""), " and ".join(terms)])) + f" ({len(tests)} tests)"


def _first_and_more(tests: Sequence[NamedTest]) -> str:
    """The first two tests, or the first. A long name goes without its parameters."""
    names = [_short_name(test) for test in tests[:2]]
    if len(tests) > 2 and names[0] != names[1] and can_list(names):
        return f"{', '.join(names)} and {len(tests) - 2} more"
    first = names[0] if len(names[0]) <= LONGEST_LIST else _without_suite(tests[0].base, tests[0].suite)
    return f"{first} and {len(tests) - 1} more"


def _in_suites(labels: list[str], tests: int) -> str:
    """Such as ` in a and b`, from the suite of each of the tests that has one."""
    suites = Counter(labels)
    if not suites:
        return ""
    if len(labels) == tests and can_list(sorted(suites), LONGEST_SUITE * 2):
        return f" in {listed(sorted(suites), '')}"
    commonest, count = suites.most_common(1)[0]
    if count > tests / 2:
        return f", most in {commonest}"
    return f" in {len(suites)} suites" if len(labels) == tests else ""
