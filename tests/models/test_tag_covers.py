from itertools import product

import numpy as np
import pytest

from benchlake.models.tag_covers import cover
from benchlake.models.tag_expressions import evaluate, parse

GRID = [
    list(tags) for tags in product(("MRR", "NDRPDR"), ("1C", "2C", "4C"), ("64B", "IMIX"), map("t{}".format, range(25)))
]


def selected_by(expression, tags):
    lists = [{tag.casefold() for tag in own} for own in tags]
    parsed = parse(expression, set().union(*lists).__contains__)
    return evaluate(parsed, lambda tag: np.array([tag in own for own in lists]))


def test_a_part_of_the_grid_takes_few_words():
    wanted = np.array([("NDRPDR" in tags and "IMIX" in tags) or "t3" in tags for tags in GRID])
    assert cover(GRID, wanted) == ("imixANDndrpdrORt3", wanted.sum())


@pytest.mark.parametrize("share", [0.01, 0.05, 0.3, 0.9])
def test_it_can_be_read_and_selects_every_wanted_test(share):
    for seed in range(5):
        wanted = np.random.default_rng(seed).random(len(GRID)) < share
        wanted[seed] = True
        expression, count = cover(GRID, wanted)
        selected = selected_by(expression, GRID)
        assert selected[wanted].all()
        assert selected.sum() == count
        assert share > 0.02 or count == wanted.sum()


def test_odd_tags_are_quoted_and_a_test_without_tags_has_no_expression():
    tags = [["slow (io)"], ["or"], ["fast"], [""]]
    expression, _ = cover(tags, np.array([True, True, False, False]))
    assert selected_by(expression, tags).tolist() == [True, True, False, False]
    assert cover(tags, np.array([True, False, False, True])).expression is None
