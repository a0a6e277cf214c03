"""Makes the additions of CONTRIBUTING.md, as they are written, in a copy of the package."""

import re
import shutil
from pathlib import Path

import benchlake
from tests.conftest import CHECKOUT

GUIDE = (CHECKOUT / "CONTRIBUTING.md").read_text()


def blocks(language):
    """Each code block of the guide in this language, after the path that introduces it."""
    return re.findall(rf"`([\w/]+\.py)`:\n\n```{language}\n(.*?)```", GUIDE, re.DOTALL)


def apply_diff(path, diff):
    text = path.read_text()
    for hunk in diff.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        before = "".join(line[1:] for line in lines if not line.startswith("+"))
        assert text.count(before) == 1, f"{path.name} should have this once: {before}"
        text = text.replace(before, "".join(line[1:] for line in lines))
    path.write_text(text)


def package_with_additions(folder):
    package = shutil.copytree(Path(benchlake.__file__).parent, folder / "benchlake")
    for (new_file, source), (table, diff) in zip(blocks("python"), blocks("diff"), strict=True):
        assert not (package / new_file).exists()
        (package / new_file).write_text(source)
        apply_diff(package / table, diff)
