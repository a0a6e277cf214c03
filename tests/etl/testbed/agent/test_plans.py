"""Reading plans, and what becomes of their parameters."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlake.etl.testbed.agent.parameters import fill_command
from benchlake.etl.testbed.agent.plan import load_plan, select
from benchlake.etl.testbed.agent.processes import ProcessScope
from benchlake.models.errors import UsageError

TIMED = '[[test]]\nname = "a"\ncommand = "true"\n'


def load(folder, text):
    (folder / "plan.toml").write_text(text)
    return load_plan(folder / "plan.toml")


def test_a_matrix_gives_a_test_for_each_combination_and_tags_select_them(tmp_path):
    tests = load(
        tmp_path,
        """
        [defaults]
        max_load = 1e6
        generator = { type = "simulated", capacity = 5e5 }
        [[test]]
        name = "ip4-{cores}c"
        method = "mrr"
        matrix = { frame = [64, 1518], cores = [1, 2] }
        frame_size = "{frame}"
        """
        + TIMED,
    ).tests
    assert [test.id for test in select(tests, "simulated and not frame=64")] == [
        "ip4-1c[frame=1518]",
        "ip4-2c[frame=1518]",
    ]
    assert [test.spec.frame_size for test in tests[:4]] == [64, 64, 1518, 1518]
    assert [test.id for test in select(tests, "time")] == ["a"]
    with pytest.raises(UsageError, match="tags are MRR, SIMULATED, TIME"):
        select(tests, "soak")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no tests"),
        ("[[test]\n", "line 1"),
        ("jobs = 1\n" + TIMED, "unknown field `jobs`"),
        (TIMED + "run = 3", "test 'a'.*unknown field `run`"),
        (TIMED + "timeout = 0", "timeout"),
        (TIMED + "timeout = nan", "timeout"),
        (TIMED + 'method = "fast"', "use one of time, mrr"),
        (TIMED + "matrix = { n = [] }", "matrix must give"),
        (TIMED + "matrix = { " + ", ".join(f"p{n} = [1, 2]" for n in range(40)) + " }", "limit of 10,000"),
        (TIMED * 2, "2 tests have the id 'a'"),
        ("[defaults]\nrun = 3\n" + TIMED, "unknown key `run`"),
        ('[[test]]\nname = "a"\nmethod = "soak"\nmax_load = 5\ngenerator.type = "iperf3"', "below max_load"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, text, cause):
    with pytest.raises(UsageError, match=rf"plan\.toml: .*{cause}"):
        load(tmp_path, text)


@given(st.text("ab 1;$()`'\"\\*&|{}#\n", max_size=12))
def test_a_parameter_reaches_a_command_as_text_in_any_quoting(value):
    line = """printf '<%s>' {v} "x{v}" 'y{v}' "$(printf '%s.' {v})" \\'{v} '{other}'"""
    with ProcessScope(None, {"PARAM_v": value}) as scope:
        printed = scope.run(fill_command(line, {"v": value}), 60, capture=True)
    assert printed == f"<{value}><x{value}><y{value}><{value}.><'{value}><{{other}}>"
