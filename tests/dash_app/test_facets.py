import random

import pytest

from benchlake import Lake
from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.facets import facets
from benchlake.etl.queries.measurements import select_results
from benchlake.models.selection import Selection


@pytest.mark.parametrize("seed", range(8))
def test_a_count_is_what_choosing_the_value_gives(demo_lake, seed):
    snapshot, chance = load_snapshot(LakeStore(str(demo_lake))), random.Random(seed)
    selection = Selection.parse(since=chance.choice([None, "10d"]))
    for _ in range(3):
        menus = {key: options for key, options in facets(snapshot, selection).items() if options}
        for key, options in menus.items():
            value, count = chance.choice(options)
            assert select_results(snapshot, selection.narrowed(**{key: value}))["test_index"].n_unique() == count
        key = chance.choice(sorted(menus))
        selection = selection.narrowed(**{key: chance.choice(menus[key])[0]})


def test_a_key_without_a_value_among_the_selected_tests_has_no_menu(tmp_path):
    lake = Lake(tmp_path / "lake")
    lake.add([{"test": "pack", "value": 1, "unit": "s", "branch": "main"}], job="python")
    lake.add([{"test": "scan", "value": 1, "unit": "s"}], job="go")
    snapshot = load_snapshot(LakeStore(lake.url))
    assert facets(snapshot, Selection())["branch"] == [("main", 1)]
    assert "branch" not in facets(snapshot, Selection().narrowed(job="go"))
