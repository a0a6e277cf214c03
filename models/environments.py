"""The facts that a result records about its machine: how they are stored, and how a change is put in words."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

CPU = "cpu"
HOST = "host"
BENCHMARK_VERSION = "benchmark_version"
"""A digest of the test's own code, which asv records. It is no fact of the machine."""
CALIBRATION_TEST = "calibration"
CALIBRATION_TAG = "CALIBRATION"
_LABELS = {
    CPU: "CPU model",
    "nics": "NICs",
    "os": "OS",
    "governor": "frequency governor",
    "cores": "number of cores",
    "python": "Python version",
    "go": "Go version",
    "jvm": "JVM",
    "jvm_version": "JVM version",
}
_SHORT_LABELS = {"python": "Python", "go": "Go", "jvm_version": "JVM"}
# Of several facts that changed together, a title names the first whose key matches: the likeliest to explain the rest.
_LEADING_KEYS = (
    re.compile(rf"{CPU}$"),
    re.compile(r"python|pypy|jvm|jdk|java|go(lang)?(_?version)?$|node|ruby|julia|dotnet|runtime|interpreter", re.I),
    re.compile(r"compiler|toolchain|gcc|clang|rust|cc$|cxx$", re.I),
    re.compile(rf"{HOST}|machine|arch|os$|kernel$", re.I),
)
# What makers add to every CPU's name, as in `Intel(R) Xeon(R) Gold 6338 CPU @ 2.00GHz`.
_CPU_FILLER = re.compile(r"\((?:R|TM)\)| CPU\b| @ [\d.]+ ?GHz| \d+-Core\b| Processor\b", re.I)
# Two values that are longer than this together leave no room for the tests in a title.
_LONGEST_VALUES = 70
_WORD_LISTS = ("kernel_command_line",)  # too long to quote whole, so only the words that differ are named
# A fact that changes this often, and in more than this share of its runs, describes the moment and not the machine.
FEWEST_CHANGES_TO_VARY = 4
MOST_CHANGES_PER_RUN = 1 / 3


class EnvironmentChange(NamedTuple):
    """One fact that differs between two environments."""

    key: str
    before: str
    after: str

    @property
    def text(self) -> str:
        """The change as a sentence."""
        if self.key in _WORD_LISTS and (clauses := self._word_changes()):
            return f"The {label_of(self.key)} {' and '.join(clauses)}."
        return f"The {label_of(self.key)} changed from {self.before} to {self.after}."

    @property
    def headline(self) -> str:
        """The change in a few words that begin a title, such as `Python 3.11 → 3.12`."""
        values = [self.before, self.after]
        if self.key == CPU and len(set(short := [_CPU_FILLER.sub("", value) for value in values])) > 1:
            values = short
        if self.key in _WORD_LISTS or len("".join(values)) > _LONGEST_VALUES:
            return f"{label_of(self.key)} changed"
        return f"{_SHORT_LABELS.get(self.key) or label_of(self.key)} {' → '.join(values)}"

    @property
    def rank(self) -> int:
        """Of the changes of one moment, that with the lowest rank is named first."""
        return next((rank for rank, keys in enumerate(_LEADING_KEYS) if keys.match(self.key)), len(_LEADING_KEYS))

    def _word_changes(self) -> list[str]:
        """Such as ["gained isolcpus=1", "lost quiet"]. It is empty if the words only changed places."""
        old = self.before.split()
        new = self.after.split()
        changes = {
            "gained": [word for word in new if word not in old],
            "lost": [word for word in old if word not in new],
        }
        return [f"{verb} {' '.join(words)}" for verb, words in changes.items() if words]


def encode(environment: Mapping[str, str]) -> str | None:
    """The environment as JSON, or None if it is empty. Equal environments give equal text."""
    return _encode(tuple(environment.items())) if environment else None


@lru_cache(maxsize=16)  # a run's results mostly have one environment
def _encode(facts: tuple[tuple[str, str], ...]) -> str:
    return json.dumps(dict(facts), sort_keys=True, ensure_ascii=False)


@lru_cache(maxsize=4096)
def decode(text: str | None) -> Mapping[str, str]:
    """The environment that `encode` stored. Callers share the result, so they must not change it."""
    environment: dict[str, str] = json.loads(text or "{}")
    return environment


def label_of(key: str) -> str:
    """A fact's name as it reads in a sentence."""
    return _LABELS.get(key) or key.replace("_", " ")


def differences(before: Mapping[str, str], after: Mapping[str, str]) -> list[EnvironmentChange]:
    """The facts that differ, the CPU first. A fact that only one side recorded is unknown, not changed."""
    keys = sorted(before.keys() & after.keys(), key=lambda key: (key != CPU, key))
    return [EnvironmentChange(key, before[key], after[key]) for key in keys if before[key] != after[key]]


def varying_keys(environments: Iterable[Mapping[str, str]]) -> set[str]:
    """The facts that keep changing over these consecutive runs, such as the load or the time."""
    last: dict[str, str] = {}
    runs: Counter[str] = Counter()
    changes: Counter[str] = Counter()
    for environment in environments:
        runs.update(environment.keys())
        changes.update(key for key, value in environment.items() if last.get(key, value) != value)
        last |= environment
    # The CPU always describes the machine, even on hosted runners where it changes from run to run.
    often = {key for key, count in changes.items() if count > MOST_CHANGES_PER_RUN * runs[key]}
    return {key for key in often - {CPU} if changes[key] >= FEWEST_CHANGES_TO_VARY}
