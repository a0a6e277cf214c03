"""What a machine was like: how that is stored, and how a difference is put in words."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

CPU = "cpu"
CALIBRATION_TEST = "calibration"
CALIBRATION_TAG = "CALIBRATION"
_LABELS = {CPU: "CPU model", "nics": "NICs", "os": "OS", "governor": "frequency governor", "cores": "number of cores"}
_WORD_LISTS = ("kernel_command_line",)
# A fact that changes this often, and in more than this share of its runs, describes the moment and not the machine.
FEWEST_CHANGES_TO_VARY = 4
MOST_CHANGES_PER_RUN = 1 / 3


class Difference(NamedTuple):
    key: str
    before: str
    after: str

    @property
    def text(self) -> str:
        if self.key in _WORD_LISTS:
            old = self.before.split()
            new = self.after.split()
            moves = {"gained": [w for w in new if w not in old], "lost": [w for w in old if w not in new]}
            if said := [f"{verb} {' '.join(words)}" for verb, words in moves.items() if words]:
                return f"The {label_of(self.key)} {' and '.join(said)}."
        return f"The {label_of(self.key)} changed from {self.before} to {self.after}."


def encode(environment: Mapping[str, str]) -> str | None:
    """Equal environments give equal text."""
    return json.dumps(environment, sort_keys=True, ensure_ascii=False) if environment else None


@lru_cache(maxsize=4096)
def decode(text: str | None) -> Mapping[str, str]:
    environment: dict[str, str] = json.loads(text or "{}")
    return environment


def label_of(key: str) -> str:
    return _LABELS.get(key) or key.replace("_", " ")


def differences(before: Mapping[str, str], after: Mapping[str, str]) -> list[Difference]:
    """The CPU first. What only one side recorded is unknown, not changed."""
    keys = sorted(before.keys() & after.keys(), key=lambda key: (key != CPU, key))
    return [Difference(key, before[key], after[key]) for key in keys if before[key] != after[key]]


def varying_keys(environments: Iterable[Mapping[str, str]]) -> set[str]:
    """The facts that keep changing over these consecutive runs, such as the load or the time."""
    last: dict[str, str] = {}
    runs: Counter[str] = Counter()
    changes: Counter[str] = Counter()
    for environment in environments:
        runs.update(environment.keys())
        changes.update(key for key, value in environment.items() if last.get(key, value) != value)
        last |= environment
    often = {key for key, count in changes.items() if count > MOST_CHANGES_PER_RUN * runs[key]}
    return {key for key in often - {CPU} if changes[key] >= FEWEST_CHANGES_TO_VARY}
