"""Comparing any selection with any other. The page, the API, the command and the report all go through these names.

question = Question.parse(snapshot, ["release=2606"], ["release=2610"], where)  # or default_question(snapshot)
comparison = compare(snapshot, question, settings)
review = Review(context, comparison)  # of `queries.findings`, which adds notes and decisions
rows = filter_and_sort(review.rows, verdicts=["worse"], sort="-change_percent")
data = write(review.listing(rows), "csv")  # one of DOWNLOADS
"""

from benchlake.etl.queries.comparisons.downloads import DOWNLOADS, table, write
from benchlake.etl.queries.comparisons.engine import Comparison, compare
from benchlake.etl.queries.comparisons.order import filter_and_sort
from benchlake.etl.queries.comparisons.question import Question, default_question, parse_percent, side_texts
from benchlake.etl.queries.comparisons.summary import Summary, summarise

__all__ = [
    "DOWNLOADS",
    "Comparison",
    "Question",
    "Summary",
    "compare",
    "default_question",
    "filter_and_sort",
    "parse_percent",
    "side_texts",
    "summarise",
    "table",
    "write",
]
