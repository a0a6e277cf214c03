"""What a machine was like: how that is stored, and how a difference is put in words."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

CPU = "cpu"
CALIBRATION_TEST, CALIBRATION_TAG = "calibration", "CALIBRATION"
_LABELS = {CPU: "CPU model", "nics": "NICs", "os": "OS", "governor": "frequency governor", "cores": "number of cores"}
_WORD_LISTS = ("kernel_command_line",)


class Difference(NamedTuple):
    key: str
    before: str
    after: str

    @property
    def text(self) -> str:
        if self.key in _WORD_LISTS:
            old, new = self.before.split(), self.after.split()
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
