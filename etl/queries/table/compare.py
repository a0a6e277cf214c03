"""The query `compare`: one row for each pair of series, with its change and verdict."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, NamedTuple

from benchlake.etl.queries.table.options import Help, Percentage, Repeated
from benchlake.models.errors import UsageError

if TYPE_CHECKING:
    import polars as pl

    from benchlake.etl.queries.comparisons import Question
    from benchlake.etl.queries.findings.review import Review
    from benchlake.etl.queries.output import Rows
    from benchlake.etl.queries.table.context import ReadContext
    from benchlake.etl.snapshot.tables import Snapshot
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
    unexplained: Annotated[bool, Help("Only regressions without a note, a decision or a triaged alert.")] = False
    match: Annotated[
        str, Help("Only rows whose names, notes or reasons have all these words.", "WORDS", url_key="q")
    ] = ""
    sort: Annotated[str, Help("-COLUMN descends. Default: the worst first.", "COLUMN")] = ""
    unpaired: Annotated[bool, Help("List the failed, vanished and new tests instead.")] = False
    findings: Annotated[bool, Help("List the findings instead: the better and worse rows by cause.")] = False
    finding: Annotated[Repeated, Help("Only the rows of this finding. Repeatable.", "ID")] = ()
    rerun: Annotated[bool, Help("List what to run again instead, for the rows with too few runs.")] = False


QUESTION_OPTIONS = ("ref", "cmp", "normalise", "drop_outliers", "least_percent")
"""The options that say what is compared, and not which of its rows are listed."""
ROW_OPTIONS = ("verdict", "family", "unexplained", "match", "finding")
"""Those that choose rows."""


def rows(context: ReadContext, selection: Selection, options: CompareOptions) -> Rows:
    from benchlake.etl.queries import comparisons

    review = review_sides(context, selection, options)
    other = other_table(review, options)
    return comparisons.table(choose_rows(review, options)) if other is None else other


def count_records(context: ReadContext) -> int:
    """How many notes, decisions and records of triage there are. They change the rows without a new snapshot."""
    from benchlake.etl.triage.row_notes import ROW_NOTES
    from benchlake.etl.triage.signoffs import SIGNOFFS

    return len(context.journals.read(ROW_NOTES)) + len(context.journals.read(SIGNOFFS)) + len(context.triaged.records)


def review_sides(context: ReadContext, selection: Selection, options: CompareOptions) -> Review:
    """The whole comparison of `options.ref` with `options.cmp`. `selection` applies to both."""
    from benchlake.etl.queries.comparisons import compare
    from benchlake.etl.queries.findings.review import Review

    snapshot = context.snapshot
    return Review(context, compare(snapshot, question_of(snapshot, selection, options), context.settings))


def question_of(snapshot: Snapshot, selection: Selection, options: CompareOptions) -> Question:
    """The question that the options ask. Without sides, a `release` filter says which release is meant."""
    from benchlake.etl.queries.comparisons.question import Question, sides_of_release
    from benchlake.etl.queries.releases.versions import releases

    ref = options.ref
    cmp = options.cmp
    named = selection.values("release")
    if len(named) == 1 and not (ref or cmp) and list(named) != releases(snapshot):
        ref, cmp = ([side] for side in sides_of_release(snapshot, named[0]))
        selection = selection.without("release")
    return Question.parse(
        snapshot,
        ref,
        cmp,
        selection,
        normalise=options.normalise,
        drop_outliers=options.drop_outliers,
        least_percent=options.least_percent,
    )


def other_table(review: Review, options: CompareOptions) -> pl.DataFrame | None:
    """The table that the options ask for in place of the rows, if they do."""
    from benchlake.etl.queries.comparisons import filter_and_sort
    from benchlake.etl.queries.comparisons.reruns import reruns

    if options.unpaired + options.findings + options.rerun > 1:
        raise UsageError("unpaired, findings and rerun are three different tables; ask for one")
    if options.unpaired:
        return filter_and_sort(review.unpaired, text=options.match)
    if options.rerun:
        return reruns(review.comparison, choose_rows(review, options))
    return _choose_findings(review, options) if options.findings else None


def choose_rows(review: Review, options: CompareOptions) -> pl.DataFrame:
    """The comparison's rows that the options keep, in the order that they ask for."""
    from benchlake.etl.queries.comparisons import filter_and_sort

    kept = review.explained_rows.filter("unexplained") if options.unexplained else review.rows
    kept = review.rows_of(kept, options.finding)
    return filter_and_sort(kept, options.verdict, options.sort, options.match, options.family)


def _choose_findings(review: Review, options: CompareOptions) -> pl.DataFrame:
    """The findings that have a chosen row. The words to match may also be in a finding's title or cause."""
    import polars as pl

    from benchlake.etl.queries.comparisons import filter_and_sort

    def ids_with_rows(options: CompareOptions) -> pl.Expr:
        keys = choose_rows(review, options._replace(sort=""))["key"].implode()
        findings = [each.finding for each in review.findings]
        return pl.col("id").is_in(
            [each.id for each in findings if each.rows is not None and each.rows["key"].is_in(keys).any()]
        )

    table = review.table()
    if options.verdict or options.finding or options.unexplained or options.family != "all":
        table = table.filter(ids_with_rows(options._replace(match="")))
    if words := options.match.lower().split():
        text = pl.concat_str("title", "cause", "decision", separator=" ").str.to_lowercase()
        table = table.filter(
            ids_with_rows(options) | pl.all_horizontal(text.str.contains(word, literal=True) for word in words)
        )
    return filter_and_sort(table, sort=options.sort)
