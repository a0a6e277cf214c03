"""The ancestry of commits, against plain sets of ancestors on random histories."""

from random import Random

import numpy as np
import pytest

from benchlake.models.code.graph import CommitGraph, CommitLinks
from benchlake.models.code.pins import Code, CodeRange, narrowed, step_between_trees


def random_history(seed, count=25):
    """A graph with merges and wrong clocks, and each commit's ancestors, itself included."""
    random = Random(seed)
    nodes, ancestors = [], {}
    for number in range(count):
        name = f"{random.getrandbits(64):016x}"
        parents = random.sample(list(ancestors)[-5:], min(number, random.choice([1, 1, 2])))
        ancestors[name] = {name}.union(*(ancestors[parent] for parent in parents))
        nodes.append(CommitLinks(name, parents or ["f" * 16], random.choice([number, number, 0, 100])))
    random.shuffle(nodes)
    return CommitGraph(nodes), ancestors


@pytest.mark.parametrize("seed", range(8))
def test_the_graph_agrees_with_sets_of_ancestors(seed):
    graph, ancestors = random_history(seed)
    for good in ancestors:
        assert graph.containing(good) == {commit for commit, own in ancestors.items() if good in own}
        for bad, own in ancestors.items():
            assert graph.contains(bad, good) == (good in own)
            if good in own:
                assert sorted(graph.between(good, bad)) == sorted(own - ancestors[good])
                assert good == bad or graph.code_time(good) < graph.code_time(bad)
            else:
                assert graph.between(good, bad) is None


def test_a_name_is_found_by_a_unique_start_in_any_case_or_by_a_tag():
    graph = CommitGraph([CommitLinks("abcd1111", [], 0, ["v1"]), CommitLinks("abcd2222", [], 0)])
    names = ["ABCD1", "v1", "abcd", "abc", "abcd3", "", None]
    assert list(map(graph.find, names)) == ["abcd1111", "abcd1111", None, None, None, None, None]


def span(good, bad):
    return CodeRange(Code(str(good)), Code(str(bad)))


@pytest.mark.parametrize(
    ("measured", "left"),
    [
        ((13, 14), (13, 14)),
        ((5, 14), (10, 14)),
        ((13, 25), (13, 20)),
        ((19, 20), (19, 20)),
        ((10, 20), None),
        ((5, 25), None),
        ((9, 10), None),
        ((20, 21), None),
    ],
)
def test_a_range_is_narrowed_to_its_overlap_with_a_measured_one(measured, left):
    found = narrowed(span(10, 20), span(*measured), lambda code, other: int(code.commit) >= int(other.commit))
    assert found == (left and span(*left))


@pytest.mark.parametrize(
    ("levels", "noise", "first"),
    [
        ([0, 1], 0.05, 1),
        ([3, 3.1, 2.9, 4, 4.1], 0.05, 3),
        ([0, 0.3], 0.05, None),  # too small to be the alert's change
        ([0, 3], 0.05, None),  # far larger, so another change
        ([0, -1], 0.05, None),
        ([0, 1], 0.4, None),  # within the noise
        ([0, 1, 0, 1], 0.05, None),
        ([0, 0.35, 0.7, 1], 0.05, None),  # gradual
    ],
)
def test_a_step_between_trees_must_be_clear_and_of_the_alerts_size(levels, noise, first):
    assert step_between_trees([np.array([level]) for level in levels], np.array([noise])) == first
