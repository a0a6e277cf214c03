"""A real git repository of a small simulated program, and nightly results of it."""

import json
import subprocess
from datetime import UTC, datetime, timedelta
from random import Random

START = datetime(2026, 3, 1, tzinfo=UTC)
FUNCTIONS = ("parse", "escape", "render")
COMMITS = 61
PER_NIGHT = 4
CULPRIT = 34
"""Between the nights that measure commits 32 and 36. It is the only commit that touches `escape`."""


def git(folder, *arguments, **options):
    return subprocess.run(["git", *arguments], cwd=folder, text=True, capture_output=True, check=True, **options).stdout


def make_repository(folder, *, has_wrong_clock=False):
    """Returns the hashes, oldest first. Commit 8 has the tag v1."""
    folder.mkdir(parents=True)
    git(folder, "init", "-q", "-b", "main")
    values = dict.fromkeys(FUNCTIONS, 0)
    stream = ""
    for number in range(COMMITS):
        function = "escape" if number == CULPRIT else ("parse", "render")[number % 2]
        values[function] = number
        seconds = int(START.timestamp()) + (-number if has_wrong_clock else number * 86400 // PER_NIGHT)
        source = "".join(f"def {name}(text):\n    return text * {value}\n\n\n" for name, value in values.items())
        stream += f"commit refs/heads/main\nmark :{number + 1}\ncommitter Test <test@example.com> {seconds} +0000\n"
        stream += f"data <<.\nChange {function} <b>{number}</b> for test@example.com\n.\n"
        stream += f"M 644 inline program.py\ndata <<.\n{source}.\n"
    git(folder, "fast-import", "--quiet", input=stream + "reset refs/tags/v1\nfrom :9\n")
    git(folder, "reset", "-q", "--hard")
    return git(folder, "rev-list", "--reverse", "main").split()


def result(number, random):
    return {"test": "render", "unit": "ms", "value": (13 if number >= CULPRIT else 10) * random.gauss(1, 0.004)}


def write_nights(folder, hashes, *, with_profiles=False, step=PER_NIGHT, is_shuffled=False):
    """A result file for every `step`th commit. With `is_shuffled`, they were measured in no order."""
    folder.mkdir(parents=True)
    random = Random(0)
    numbers = list(range(0, COMMITS, step))
    if is_shuffled:
        random.shuffle(numbers)
    for night, number in enumerate(numbers):
        own = result(number, random)
        if with_profiles:
            costs = {"parse": 5000, "escape": 4000 if number >= CULPRIT else 1000, "render": 4000}
            lines = [f"main;{name} (program.py) {round(random.gauss(n, n**0.5))}\n" for name, n in costs.items()]
            (folder / f"{night}.folded").write_text("".join(lines))
            own["profile"] = f"{night}.folded"
        time = START + timedelta(days=night * step / PER_NIGHT, hours=1)
        run = {"job": "nightly", "build": night, "time": time.isoformat(), "commit": hashes[number]}
        (folder / f"{night}.json").write_text(json.dumps({"benchlake": 1, **run, "results": [own]}))
    return folder


def write_paired_build(path, commits, trees, build="1"):
    """A build that measured several commits. `trees` has each one's side, its commit and the number it behaves as."""
    random = Random(1)
    results = [
        result(number, random) | {"commit": commits[commit], "tree_side": side, "tree_repeat": repeat}
        for repeat, (side, commit, number) in enumerate(trees)
    ]
    run = {"job": "verify", "build": build, "time": (START + timedelta(days=20)).isoformat()}
    path.write_text(json.dumps({"benchlake": 1, **run, "results": results}))
    return path
