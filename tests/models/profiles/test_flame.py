"""Flame graphs against plain sums over the stacks, on seeded random profiles and on planted changes."""

from collections import Counter
from random import Random

import numpy as np
import pytest

from benchlake.models.profiles import flame
from benchlake.models.profiles.call_tree import CallTree
from benchlake.models.profiles.flame import lay_out
from benchlake.models.profiles.flame_search import Marks, Zoom, find_frame, matching, named, places_of
from benchlake.models.profiles.profile import Function, Profile


def profile(stacks, samples=None):
    """From weights by stack, each a tuple of names or a text such as `main parse`."""
    paths = [(stack.split() if isinstance(stack, str) else stack, weight) for stack, weight in stacks.items()]
    return Profile.from_stacks([(list(map(Function, path)), weight) for path, weight in paths], "s", samples, "folded")


def random_stacks(random):
    """Few names, so that there is recursion, and stacks that are the beginnings of others."""
    return {
        tuple(random.choices("abcde", k=random.randint(1, 7))): random.paretovariate(0.7)
        for _ in range(random.randint(1, 60))
    }


def share(runs, is_counted):
    """The mean share of the stacks that `is_counted` accepts."""
    return np.mean(
        [sum(weight for stack, weight in run.items() if is_counted(stack)) / sum(run.values()) for run in runs]
    )


def drawn(tree, zoom="", side="after", **marks):
    """The graph at an address's zoom."""
    parsed = Zoom.parse(str(zoom))
    return lay_out(tree, find_frame(tree, parsed), parsed.group, side, marks)


def by_name(graph):
    return {box.name: box for box in graph.boxes}


def path_to(graph, box):
    """The names of the boxes above a box, and its own, as a reader sees them."""
    middle = box.left + box.width / 2
    above = [each for each in graph.boxes if each.row <= box.row and each.left <= middle <= each.left + each.width]
    assert [each.row for each in above] == list(range(box.row + 1))
    return tuple(each.name for each in above if each.name)


def reachable(tree, zoom="", seen=None):
    """Every zoom that a reader can get to by clicking on groups."""
    seen = {} if seen is None else seen
    graph = drawn(tree, zoom)
    for box in graph.boxes:
        is_new = box.row > graph.zoomed_row and str(box.zoom) not in seen
        seen[str(box.zoom)] = box.name
        if is_new and box.grouped:
            reachable(tree, box.zoom, seen)
    return seen


@pytest.mark.parametrize("seed", range(12))
def test_each_box_has_the_shares_of_the_stacks_that_begin_with_its_path(seed):
    random = Random(seed)
    sides = {side: [random_stacks(random) for _ in range(random.randint(1, 3))] for side in ("before", "after")}
    bottom_up = seed % 2 == 1
    side = "before" if seed % 3 == 0 else "after"
    tree = CallTree.pool(*([profile(run) for run in runs] for runs in sides.values()), 1.3, bottom_up=bottom_up)

    graph = drawn(tree, side=side)

    paths = []
    for box in graph.boxes:
        if not box.grouped:
            path = path_to(graph, box)
            paths.append(path)
            shares = {
                name: share(runs, lambda stack, path=path: (stack[::-1] if bottom_up else stack)[: len(path)] == path)
                for name, runs in sides.items()
            }
            assert (box.cost.before, box.cost.after) == pytest.approx((shares["before"], shares["after"]))
            assert box.width == pytest.approx(shares[side])
            zoomed = drawn(tree, box.zoom or "", side) if random.random() < 0.1 else None
            assert not zoomed or zoomed.boxes[zoomed.zoomed_row].cost == pytest.approx(box.cost)
    assert len(set(paths)) == len(paths) > 1


@pytest.mark.parametrize("seed", range(6))
def test_a_search_counts_each_matching_stack_once(seed):
    random = Random(seed)
    before, after = random_stacks(random), random_stacks(random)
    tree = CallTree.pool([profile(before)], [profile(after)])

    cost = Marks.of(tree, matching(tree, "C")).cost()

    assert (cost.before, cost.after) == pytest.approx(
        [share([run], lambda stack: "c" in stack) for run in (before, after)]
    )


def test_a_function_whose_share_fell_because_another_grew_is_unchanged():
    before = profile({"main escape": 10, "main parse": 80, "main old": 10})
    after = profile({"main escape": 70, "main parse": 80, "main new": 10})
    tree = CallTree.pool([before], [after], 1.6)

    boxes = by_name(drawn(tree))

    assert (boxes["parse"].cost.before, boxes["parse"].cost.after) == pytest.approx((0.8, 0.5))
    assert {name for name, box in boxes.items() if box.cost.is_clear} == {None, "main", "escape", "new"}
    assert (boxes["escape"].cost.change, boxes["escape"].cost.share_of_change) == pytest.approx((6, 1))
    assert boxes["new"].cost.change is None
    assert "old" not in boxes
    assert by_name(drawn(tree, side="before"))["old"].cost.change == -1


def test_exact_counts_show_the_way_to_a_change_of_half_a_percent():
    before = profile({"main hot": 500, "main cold": 500})
    after = profile({"main hot": 505, "main cold": 500})

    boxes = drawn(CallTree.pool([before], [after], 1.005)).boxes

    assert {box.name for box in boxes if box.cost.is_clear} == {None, "main", "hot"}


def test_sampling_noise_is_seldom_coloured_and_a_planted_change_is():
    random = np.random.default_rng(0)

    def runs(slow):
        costs = np.array([slow, *[1.0] * 199])
        counts = random.multinomial(2000, costs / costs.sum(), 3)
        return [profile({f"main f{number}": count for number, count in enumerate(run)}, 2000) for run in counts]

    coloured = Counter()
    for _ in range(5):
        boxes = drawn(CallTree.pool(runs(1), runs(5), 204 / 200)).boxes
        coloured.update(box.name for box in boxes if box.cost.is_clear and box.row == 2)

    assert coloured.pop("f0") == 5
    assert coloured.total() <= 5 * 199 * 0.01


def test_a_function_that_varies_from_run_to_run_is_not_coloured():
    def runs(*collecting):
        return [profile({"work": 1000, "collect": each}, 100_000) for each in collecting]

    assert not by_name(drawn(CallTree.pool(runs(50, 300, 100), runs(320, 90, 250))))["collect"].cost.is_clear
    assert by_name(drawn(CallTree.pool(runs(150, 151, 149), runs(220, 221, 219))))["collect"].cost.is_clear


def test_zooming_reaches_every_function_that_was_pruned():
    stacks = {f"main leaf{number}": 1 for number in range(700)} | {"main big": 3000, "main big tiny speck": 0.001}
    tree = CallTree.pool([], [profile(stacks)])

    assert set(by_name(drawn(tree))) == {None, "main", "big"}
    assert {f"leaf{number}" for number in range(700)} <= set(reachable(tree).values())
    assert "speck" in reachable(tree, "big").values()


def test_a_box_says_that_it_hides_a_match():
    stacks = {"main big": 1000, "main big needle": 0.1, "main other": 500} | {f"main f{n}": 1 for n in range(20)}
    tree = CallTree.pool([], [profile(stacks)])

    def hiding(text):
        boxes = drawn(tree, match=Marks.of(tree, matching(tree, text))).boxes
        return [box.name or box.grouped for box in boxes if box.hidden_marks]

    assert (hiding("needle"), hiding("f7"), hiding("other")) == (["big"], [20], [])


def test_a_name_leads_to_the_frame_that_changed_most_however_deep():
    deep = " ".join(f"layer{number}" for number in range(40))
    before = profile({"main escape": 50, f"main {deep} escape escape": 1})
    after = profile({"main escape": 50, f"main {deep} escape escape": 20})
    tree = CallTree.pool([before], [after], 70 / 51)

    graph = drawn(tree, "escape")

    assert [box.name for box in graph.boxes] == [None, *deep.split()[-5:], "escape", "escape"]
    assert (graph.zoomed_row, graph.skipped_callers) == (6, 36)
    assert [place.depth for place in places_of(tree, named(tree, "escape"))] == [41, 1]


def test_a_zoom_names_the_same_frame_in_other_runs():
    first = CallTree.pool([], [profile({"main a log": 5, "main b log": 1})])
    zoom = drawn(first).boxes[-1].zoom
    later = CallTree.pool([], [profile({"boot": 1, "main b log": 2, "main a log": 9})])
    moved = CallTree.pool([], [profile({"main c log": 1})])

    assert [box.name for box in drawn(later, zoom).boxes] == [None, "main", "b", "log"]
    assert [box.name for box in drawn(moved, zoom).boxes] == [None, "main", "c", "log"]
    assert find_frame(CallTree.pool([], [profile({"main": 1})]), zoom) is None


def test_a_file_tells_functions_of_one_name_apart():
    stacks = [([Function("setup", "a.py")], 9), ([Function("setup", "b~1.py")], 1)]
    tree = CallTree.pool([], [Profile.from_stacks(stacks, "s", None, "folded")])

    zooms = [Zoom("setup"), Zoom("setup", file="b~1.py"), Zoom("setup", file="gone.py")]

    assert [drawn(tree, zoom).boxes[-1].file for zoom in zooms] == ["a.py", "b~1.py", "a.py"]


@pytest.mark.parametrize("name", ["Foo::~Foo", "a~1-2", "a~deadbeef", "<b>&x=1#\n", "é" * 200])
def test_any_name_survives_the_address(name):
    tree = CallTree.pool([], [profile({("main", name): 1, ("main", "other"): 2})])

    graph = drawn(tree, by_name(drawn(tree))[name].zoom)

    assert graph.boxes[graph.zoomed_row].name == name


def test_a_graph_is_bounded_in_boxes_and_rows():
    bushy = {(f"top{number}", *"abcdefghijkl"): 1 for number in range(300)}
    assert flame.MOST_BOXES <= len(drawn(CallTree.pool([], [profile(bushy)])).boxes) <= flame.MOST_BOXES + 2

    boxes = drawn(CallTree.pool([], [profile({("walk",) * 1000: 1})])).boxes
    assert len(boxes) == flame.MOST_ROWS
