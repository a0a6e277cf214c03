"""The query `compare`: one row for each pair of series, with its change and verdict."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, NamedTuple

from benchlake.etl.queries.table.options import Help, Percentage, Repeated

if TYPE_CHECKING:
    import polars as pl

    from benchlake.etl.queries.comparisons import Comparison
    from benchlake.etl.queries.output import Rows
    from benchlake.etl.queries.table.context import ReadContext
    from benchlake.models.selection import Selection


class CompareOptions(NamedTuple):
    ref: Annotated[Repeated, Help("The reference, such as release=2606 or since=2026-06-01. Repeatable.", "K=V")] = ()
    cmp: Annotated[Repeated, Help("What is compared with it. Repeatable.", "K=V")] = ()
    normalise: Annotated[bool, Help("Scale results to a 2 GHz processor.")] = False
    drop_outliers: Annotated[bool, Help("Leave out extreme outliers.")] = False
    # A test holds this default to `models.comparison.LEAST_PERCENT`, whose module is too slow to import here.
    least_percent: Annotated[Percentage, Help("The least change that matters.", "PERCENT", url_key="least")] = 1.0
    verdict: Annotated[Repeated, Help("Only worse, better, unclear or too_few; a,b means either.", "NAME")] = ()
    family: Annotated[str, Help("Only throughput, bandwidth, latency or other.", "NAME")] = "all"
    unexplained: Annotated[bool, Help("Only regressions without a note or a triaged alert.")] = False
    match: Annotated[str, Help("Only rows whose names have all these words.", "WORDS", url_key="q")] = ""
    sort: Annotated[str, Help("-COLUMN descends. Default: the worst first.", "COLUMN")] = ""
    unpaired: Annotated[bool, Help("List the failed, vanished and new tests instead.")] = False


def rows(context: ReadContext, selection: Selection, options: CompareOptions) -> Rows:
    from benchlake.etl.queries import comparisons

    comparison = compare_sides(context, selection, options)
    if options.unpaired:
        return comparison.unpaired
    return comparisons.table(choose_rows(context, comparison, options))


def compare_sides(context: ReadContext, selection: Selection, options: CompareOptions) -> Comparison:
    """The whole comparison of `options.ref` with `options.cmp`. `selection` applies to both."""
    from benchlake.etl.queries import comparisons

    question = comparisons.Question.parse(
        context.snapshot,
        options.ref,
        options.cmp,
        selection,
        normalise=options.normalise,
        drop_outliers=options.drop_outliers,
        least_percent=options.least_percent,
    )
    return comparisons.compare(context.snapshot, question, context.settings)


def choose_rows(context: ReadContext, comparison: Comparison, options: CompareOptions) -> pl.DataFrame:
    """The comparison's rows that the options keep, in the order that they ask for."""
    from benchlake.etl.queries import comparisons
    from benchlake.etl.queries.comparisons.explanations import with_explanations
    from benchlake.etl.triage.row_notes import ROW_NOTES

    kept = comparison.rows
    if options.unexplained:
        kept = with_explanations(comparison, context.triaged, context.journals.read(ROW_NOTES)).filter("unexplained")
    return comparisons.filter_and_sort(kept, options.verdict, options.sort, options.match, options.family)
