from datetime import timedelta

import pytest

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.queries.comparisons import Question, compare
from benchlake.etl.queries.comparisons.causes import cause_of_row
from benchlake.models.comparison import BETTER, UNCLEAR, WORSE
from benchlake.models.selection import Selection
from benchlake.models.settings import Settings


@pytest.mark.parametrize("verdict", [WORSE, BETTER])
def test_a_row_across_the_demos_regression_names_its_node_in_either_direction(demo_lake, verdict):
    lake = LakeStore(str(demo_lake))
    snapshot = load_snapshot(lake)
    began = snapshot.alerts.filter(suspect="ip6-lookup", direction="regression")["start_time"].item()
    sides = [[f"until={began - timedelta(hours=12):%Y-%m-%dT%H:%M:%SZ}"], [f"since={began:%Y-%m-%dT%H:%M:%SZ}"]]
    where = Selection.parse([("kind", "daily"), ("metric", "mrr"), ("testbed", "3n-icx")])
    question = Question.parse(snapshot, *(sides if verdict == WORSE else reversed(sides)), where)
    comparison = compare(snapshot, question, Settings())

    moved = comparison.rows.filter(area="ip6", verdict=verdict).head(1)
    assert cause_of_row(lake, comparison, moved).suspect == "ip6-lookup"
    assert cause_of_row(lake, comparison, comparison.rows.filter(verdict=UNCLEAR).head(1)) is None
