import json

import pytest

from benchlake.etl.formats.profiles import read_profile
from benchlake.models.errors import UnreadableFileError
from tests.etl.formats.profiles.profile_files import (
    column_of,
    stacks_of,
    v8_node,
)


def read(*nodes, **fields):
    return read_profile(json.dumps({"nodes": nodes, **fields}).encode())


def test_idle_time_is_dropped_and_the_engines_work_is_kept():
    nodes = [
        v8_node(own_id, name, url="") for own_id, name in enumerate(["(idle)", "(program)", "(garbage collector)"])
    ]
    profile = read(v8_node(9, "(root)", [0, 1, 2], url=""), *nodes, samples=[0, 0, 1, 2, 2], startTime=0, endTime=5e6)
    assert (stacks_of(profile), profile.samples) == ({"(program)": 1, "(garbage collector)": 2}, 3)


@pytest.mark.parametrize(("folder", "line"), [("home/ci/app", 10), ("tmp/other%20tree", 55)])
def test_anonymous_functions_keep_their_names_when_they_move(folder, line):
    url = f"file:///{folder}/lib/html.js"
    profile = read(
        v8_node(1, "", [2, 5], url, line=0),
        v8_node(2, "escape", [3], url, line),
        v8_node(3, "map", [4], url=""),
        v8_node(4, "", [], url, line + 1, hits=3),
        v8_node(5, "", [], url, line + 9, hits=1),
    )
    assert stacks_of(profile) == {
        "(top level);escape;map;(anonymous in escape)": 3,
        "(top level);(anonymous in html.js)": 1,
    }
    assert column_of(profile, "file")["escape"] == "html.js"


@pytest.mark.parametrize("children", [([2], [3], [2]), ([2, 3], [3], []), ([7], [], []), ([2], [3], [1])])
def test_nodes_that_are_no_tree_are_refused(children):
    with pytest.raises(UnreadableFileError, match="tree"):
        read(*(v8_node(own_id, "f", own, hits=1) for own_id, own in enumerate(children, 1)))


def sampled(node, **ticks):
    lines = [{"line": int(name.removeprefix("line_")), "ticks": count} for name, count in ticks.items()]
    return node | {"hitCount": sum(ticks.values()), "positionTicks": lines}


def test_samples_in_inlined_code_go_to_the_callee_that_has_their_line():
    profile = read(
        sampled(v8_node(1, "parse", [2, 4, 5], line=99), line_101=5, line_10=30, line_20=4, line_150=7, line_202=9),
        v8_node(2, "lookUp", [3], line=49),
        sampled(v8_node(3, "get", [], "file:///home/ci/app/cache.js", line=8), line_12=1),
        sampled(v8_node(4, "split", [], line=199), line_203=1),
        # Its lines may as well be the caller's own, since it is in another file.
        sampled(v8_node(5, "log", [], "file:///home/ci/app/log.js", line=144), line_150=2),
    )
    assert stacks_of(profile) == {"parse": 16, "parse;lookUp;get": 31, "parse;split": 10, "parse;log": 2}
