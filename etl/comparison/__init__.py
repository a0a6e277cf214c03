"""Any selection against any other. The page, the API, the command and the report all go through these names.

question = Question.parse(snapshot, ["release=2606"], ["release=2610"], where)  # or default_question(snapshot)
comparison = compare(snapshot, question, settings)
rows = arranged(comparison.rows, verdicts=["worse"], sort="-change_percent")
data = write(comparison, rows, "csv")  # one of DOWNLOADS
"""

from etl.comparison.downloads import DOWNLOADS, table, write
from etl.comparison.engine import Comparison, compare
from etl.comparison.order import arranged
from etl.comparison.question import Question, default_question, parse_percent, side_texts
from etl.comparison.summary import Summary, summarise

__all__ = [
    "DOWNLOADS",
    "Comparison",
    "Question",
    "Summary",
    "arranged",
    "compare",
    "default_question",
    "parse_percent",
    "side_texts",
    "summarise",
    "table",
    "write",
]
