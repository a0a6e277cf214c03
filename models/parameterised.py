"""Parameters as people read them: their values as numbers, and a test's id with its parameters taken out."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations, pairwise
from math import isfinite
from typing import NamedTuple

from benchlake.models.parameters import BETWEEN_PAIRS, BRACKETED_PAIRS, NAMESAKE_NUMBER
from benchlake.models.versions import natural_key

MOST_OCCURRENCES = 6
"""Of parameters' values in one command. Every subset of them is tried, so each one more doubles the work."""

_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)\.0+")
_NUMBER = re.compile(r"([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?) ?(?:([kmgt])(i?))?b?", re.IGNORECASE)
_POWERS = {"k": 1, "m": 2, "g": 3, "t": 4}
# Only JMH puts something after the brackets: its mode and its threads.
_BRACKETED_PAIRS = re.compile(rf"{BRACKETED_PAIRS}((?:/[\w:]+)*)$", re.DOTALL)
_ARGUMENT_KEY = re.compile(r"(?:^|, )(\w+): ")

_Setting = frozenset[tuple[str, str]]
"""One value for each of some parameters."""


class ParameterisedTest(NamedTuple):
    test_id: str
    parameters: Mapping[str, str]
    suite: str | None = None


class Likeness(NamedTuple):
    """Equal for two tests that differ only in the parameters that were set aside."""

    name: str
    """The id without its parameters. A command has `{NAME}` where a value was."""
    rest: str
    """The other parameters, and whatever else tells the test from one of the same name."""


class _IdParts(NamedTuple):
    name: str
    """The id without the places that spell parameters."""
    unexplained: str = ""
    """Pairs in brackets that are not among the stored parameters."""
    case: str = ""
    """What a pytest id has in brackets. Its words may be the values, or labels that the author chose."""
    may_hold_values: bool = False
    """Whether `name` may be a command with the values filled in, as hyperfine's are."""


def match_key(value: str) -> str:
    """What the spellings of one value share: `LZ4` and `lz4`, or `8` and `8.0`.

    Other numbers stay as they are, because the versions 3.1 and 3.10 are different.
    """
    whole = _WHOLE_NUMBER.fullmatch(value)
    return whole[1] if whole else value.casefold()


def as_number(value: str) -> float | None:
    """The number that a value such as `8`, `1e-3`, `4kB` or `2MiB` stands for, or None."""
    found = _NUMBER.fullmatch(value)
    if found is None:
        return None
    digits, prefix, binary = found.groups("")
    if prefix == "m":  # milli, minutes or metres, as likely as mega
        return None
    number: float = float(digits) * (1024 if binary else 1000) ** _POWERS.get(prefix.lower(), 0)
    return number if isfinite(number) else None


def value_order(value: str) -> tuple[bool, float, str]:
    """A sort key that puts numbers first, by size, and then other values as people would."""
    number = as_number(value)
    return number is None, number or 0.0, natural_key(value)


def base_name(test: ParameterisedTest) -> str:
    """The id without its parameters: `BM_copy` for `BM_copy/64`. A command keeps the values that were filled in."""
    return _split_id(test).name


def likenesses(tests: Sequence[ParameterisedTest], names: Collection[str] | None) -> list[Likeness]:
    """For each test, what is left of it once these parameters are set aside. `names` are in lower case; None is all.

    Pass all the tests of a lake, since they show which parts of a command are filled in.
    """
    parts = [_split_id(test) for test in tests]
    aside = [_chosen(test.parameters, names) for test in tests]
    own_names = _command_templates(parts, aside)
    cases = _telling_cases(tests, parts, aside)
    found = []
    for test, split, name, case, own in zip(tests, parts, own_names, cases, aside, strict=True):
        others = [pair for pair in test.parameters.items() if pair[0] not in own]
        has_rest = others or split.unexplained or case
        found.append(Likeness(name, repr((others, split.unexplained, case)) if has_rest else ""))
    return found


def _chosen(parameters: Mapping[str, str], names: Collection[str] | None) -> Mapping[str, str]:
    return parameters if names is None else {name: parameters[name] for name in parameters if name.lower() in names}


def _split_id(test: ParameterisedTest) -> _IdParts:
    if not test.parameters:
        return _IdParts(test.test_id)
    # A suite is a path or a package, in which a value can occur by chance.
    suite = test.suite if test.suite and test.test_id.startswith(test.suite) else ""
    name = test.test_id[len(suite) :]
    if name.startswith("::"):
        function, _, case = name.partition("[")
        return _IdParts(suite + function, case=case)
    unspelled = dict(test.parameters)
    unexplained = []
    if brackets := _BRACKETED_PAIRS.search(name):
        name = name[: brackets.start()] + brackets[2]
        for pair in BETWEEN_PAIRS.split(brackets[1]):
            if unspelled.pop(pair.partition("=")[0], None) is None:
                unexplained.append(pair)
    if unspelled:
        name = _without_arguments(name, unspelled)
    if unspelled:
        name = _without_segments(name, unspelled)
    may_hold_values = brackets is not None and not suite and not unspelled
    return _IdParts(suite + name, ",".join(unexplained), may_hold_values=may_hold_values)


def _without_arguments(name: str, unspelled: dict[str, str]) -> str:
    """Drop BenchmarkDotNet's `(N: 8, Codec: "lz4")`, and take the parameters that it spells out of `unspelled`."""
    method, _, rest = name.partition("(")
    arguments, _, job = rest.rpartition(")")
    keys = _ARGUMENT_KEY.findall(arguments)
    if not keys or not all(key in unspelled for key in keys):
        return name
    for key in keys:
        unspelled.pop(key, None)
    return method + job


def _without_segments(name: str, parameters: Mapping[str, str]) -> str:
    """Drop each parameter's `/8`, `/size=8` or `/size:8`, and the `-8` that Go adds for its processors."""
    namesake = NAMESAKE_NUMBER.search(name)
    number = namesake[0] if namesake else ""
    name = name.removesuffix(number)
    parameters = dict(parameters)
    if (processors := parameters.pop("gomaxprocs", "1")) != "1":  # on one processor Go adds nothing
        name = name.removesuffix(f"-{processors}")
    path = f"{name}/"
    for key, value in parameters.items():
        for segment in (f"/{key}={value}/", f"/{key}:{value}/", f"/{value}/"):
            before, found, after = path.rpartition(segment)
            if found:
                path = f"{before}/{after}"
                break
    return path.removesuffix("/") + number


def _telling_cases(
    tests: Sequence[ParameterisedTest], parts: Sequence[_IdParts], aside: Sequence[Mapping[str, str]]
) -> list[str]:
    """For each pytest test, its case less the values set aside, if only the case tells it from another test."""

    def twin_key(test: ParameterisedTest, split: _IdParts) -> tuple[object, ...]:
        return split.name, *test.parameters.items()

    cases_of_twins = defaultdict(set)
    for test, split in zip(tests, parts, strict=True):
        if split.case:
            cases_of_twins[twin_key(test, split)].add(split.case)
    cases = []
    for test, split, own in zip(tests, parts, aside, strict=True):
        case = split.case if split.case and len(cases_of_twins[twin_key(test, split)]) > 1 else ""
        for name, value in own.items():
            case = case.replace(value, f"{{{name}}}", 1) if case else case
        cases.append(case)
    return cases


def _command_templates(parts: Sequence[_IdParts], aside: Sequence[Mapping[str, str]]) -> list[str]:
    """Each test's name, with `{NAME}` where a command has a value filled in.

    In `python3 sort.py 3` only one of the 3s is the parameter. The right template is the one that the most values fit.
    """
    settings_of: defaultdict[str, set[_Setting]] = defaultdict(set)
    for split, own in zip(parts, aside, strict=True):
        if split.may_hold_values:
            settings_of[split.name].add(frozenset(own.items()))
    # If a name stays the same while a parameter varies, that parameter is not filled in.
    steady = {name: frozenset.intersection(*settings) for name, settings in settings_of.items()}
    candidates = {name: _possible_templates(name, dict(values)) for name, values in steady.items() if values}
    fitting: defaultdict[str, set[_Setting]] = defaultdict(set)
    for name, templates in candidates.items():
        for template in templates:
            fitting[template].add(steady[name])
    best = {name: max(templates, key=lambda each: len(fitting[each])) for name, templates in candidates.items()}
    return [best.get(split.name, split.name) if split.may_hold_values else split.name for split in parts]


def _possible_templates(command: str, values: Mapping[str, str]) -> list[str]:
    """The command with every subset of its values' occurrences replaced, the fewest first."""
    spans = sorted(
        (start, start + len(value), name) for name, value in values.items() for start in _occurrences(command, value)
    )
    sizes = range(len(spans) + 1) if len(spans) <= MOST_OCCURRENCES else (0, len(spans))
    templates = []
    for subset in (subset for size in sizes for subset in combinations(spans, size)):
        if all(first[1] <= second[0] for first, second in pairwise(subset)):
            template = command
            for start, end, name in reversed(subset):
                template = f"{template[:start]}{{{name}}}{template[end:]}"
            templates.append(template)
    return templates


def _occurrences(command: str, value: str) -> list[int]:
    """Where a value may have been filled in. A name without spaces needs a whole word: `sha1` is no `sha{n}`."""
    starts = []
    start = command.find(value) if value else -1
    while start >= 0:
        end = start + len(value)
        neighbours = command[max(start - 1, 0) : start] + command[end : end + 1]
        if " " in command or not any(map(str.isalnum, neighbours)):
            starts.append(start)
        start = command.find(value, end)
    return starts
