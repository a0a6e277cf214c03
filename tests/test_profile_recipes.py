"""The recipes of docs/profiles.md, run as they are written, before and after a planted slowdown."""

import re

import pytest

from benchlake.models.causes.functions import explain_profiles
from tests.conftest import CHECKOUT
from tests.etl.testbed.agent.tiny_programs import needs, skip_without_perf, stored_profiles, write_program
from tests.test_quickstart import output

_SECTION = (CHECKOUT / "docs/profiles.md").read_text().partition("## Recipes")[2].partition("\n## ")[0]
RECIPES = dict(re.findall(r"### ([^\n]+)\n.*?```sh\n(.*?)```", _SECTION, re.DOTALL))
# By heading: the program's language, its rounds of work, and what the recipe runs.
CASES = {
    "Python": ("python", 200, ["hyperfine", "py-spy"]),
    "Go": ("go", 0, ["go"]),
    "Node": ("node", 150, ["hyperfine", "node"]),
    "Java": ("java", 2000, ["hyperfine", "javac", "jfr"]),  # JFR takes only 100 samples a second
    "C, C++ and Rust": ("c", 200, ["hyperfine", "cc"]),
    "Without perf": ("c", 20, ["hyperfine", "cc", "valgrind"]),
}


def case(heading):
    speed = [] if heading == "Node" else [pytest.mark.slow]
    return pytest.param(heading, marks=[needs(*CASES[heading][2]), *speed])


@pytest.mark.parametrize("heading", [case(heading) for heading in RECIPES])
def test_a_recipe_stores_profiles_that_name_the_slower_function(tmp_path, heading):
    if "perf record" in RECIPES[heading]:
        skip_without_perf()
    language, rounds, _ = CASES[heading]
    for build, factor in (("1", 1), ("2", 5)):
        folder = write_program(tmp_path / f"checkout-{build}", language, factor, rounds)
        ci = {"GITHUB_ACTIONS": "true", "GITHUB_RUN_NUMBER": build, "GITHUB_JOB": "bench"}
        output(RECIPES[heading], folder, BENCHLAKE_LAKE=str(tmp_path / "lake"), **ci)
    before, after = (profile for _, profile in sorted(stored_profiles(tmp_path).items()))
    # The planted ratio stands for the measured one, which a busy machine would distort.
    cause = explain_profiles([before], [after], cost_ratio=(5 + 1) / (1 + 1))
    assert (cause.suspect or "").endswith("escape"), cause.text
