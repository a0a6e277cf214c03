"""The commands that record what people say of a comparison: notes, decisions and approvals."""

import logging
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from benchlake.commands.options import FORMAT_HELP, Author, LakeUrl, OutputFile, Since, Until, Where, author_name
from benchlake.commands.query_options import given_options, with_options_of
from benchlake.etl.queries.table import QUERIES
from benchlake.etl.queries.table.compare import QUESTION_OPTIONS, ROW_OPTIONS, CompareOptions, review_sides
from benchlake.models.errors import UsageError

if TYPE_CHECKING:
    from benchlake.etl.queries.findings.review import Review

app = typer.Typer()
log = logging.getLogger(__name__)

HELD = 3
"""The exit status of `signoff --check` while a release has to wait."""


class RecordFormat(StrEnum):
    TABLE = "table"
    MARKDOWN = "markdown"
    JSON = "json"


_QUERY = QUERIES["compare"]
_FORMAT_OF_ENDING = {".json": RecordFormat.JSON, ".md": RecordFormat.MARKDOWN}
ReleaseOption = Annotated[
    str | None, Option("--release", metavar="NAME", help="This release against the one before, in place of both sides.")
]


@app.command()
@with_options_of(_QUERY, QUESTION_OPTIONS)
def signoff(
    *,
    check: Annotated[bool, Option("--check", help="Exit with 3 while something holds the release.")] = False,
    approve: Annotated[bool, Option("--approve", help="Record your approval of the results as they stand.")] = False,
    note: Annotated[str, Option(metavar="TEXT", help="With --approve. It is needed while something is open.")] = "",
    withdraw: Annotated[bool, Option("--withdraw", help="Take your approval back.")] = False,
    author: Author = None,
    release: ReleaseOption = None,
    lake: LakeUrl = None,
    where: Where = None,
    since: Since = None,
    until: Until = None,
    form: Annotated[RecordFormat | None, Option("--format", case_sensitive=False, help=FORMAT_HELP)] = None,
    output: OutputFile = None,
    **values: object,
) -> None:
    """Show, check or record the sign-off of a comparison. By default, of the latest release against the one before."""
    from benchlake.commands.writing import write_chunks
    from benchlake.etl.queries.findings.record import record_json, record_text
    from benchlake.etl.queries.findings.signoff import signoff_of
    from benchlake.etl.workflows import signoff as signing

    if approve and withdraw:
        raise UsageError("--approve and --withdraw undo each other; give one")
    if (note and not approve) or (author and not (approve or withdraw)):
        raise UsageError("nothing would be recorded; add --approve to sign")
    review, _ = _open_review(lake, where, since, until, release, values)
    if approve:
        signing.approve(review, author_name(author), note)
        log.info("recorded your approval")
    elif withdraw:
        signing.withdraw(review, author_name(author))
    review.context.journals.refresh()
    record = signoff_of(review)
    form = form or _FORMAT_OF_ENDING.get(output.suffix.lower() if output else "", RecordFormat.TABLE)
    is_json = form == RecordFormat.JSON
    write_chunks([record_json(record) if is_json else record_text(record, is_markdown=form != "table")], output)
    if check and record.held_by:
        log.error("held by %d: %s", len(record.held_by), record.held_by[0])
        raise typer.Exit(HELD)


@app.command()
@with_options_of(_QUERY, QUESTION_OPTIONS)
def decide(
    ids: Annotated[list[str], Argument(metavar="ID...", help="Findings, as `signoff` lists them.")],
    *,
    accept: Annotated[bool, Option("--accept", help="The release may go out with them.")] = False,
    block: Annotated[bool, Option("--block", help="It may not.")] = False,
    undo: Annotated[bool, Option("--undo", help="Make them undecided again.")] = False,
    reason: Annotated[str, Option(metavar="TEXT", help="Why.")] = "",
    bug: Annotated[str, Option(metavar="URL", help="A link to the bug.")] = "",
    author: Author = None,
    release: ReleaseOption = None,
    lake: LakeUrl = None,
    where: Where = None,
    since: Since = None,
    until: Until = None,
    **values: object,
) -> None:
    """Accept findings, or say that they block the release. Give the sides and filters that listed them."""
    from benchlake.etl.workflows import signoff as signing

    statuses = [
        status for status, is_given in (("accepted", accept), ("blocks", block), ("undecided", undo)) if is_given
    ]
    if len(statuses) != 1:
        raise UsageError("give one of --accept, --block and --undo")
    review, _ = _open_review(lake, where, since, until, release, values)
    for each in signing.decide(review, author_name(author), ids, statuses[0], reason=reason, bug=bug):
        before = f", in place of “{each.status}” by {each.standing.author}" if each.standing else ""
        log.info("%s %s%s: %s", each.finding.id, statuses[0], before, each.finding.title)


@app.command()
@with_options_of(_QUERY, (*QUESTION_OPTIONS, *ROW_OPTIONS))
def annotate(
    text: Annotated[str, Argument(metavar="TEXT", help="The note. An empty one removes the rows' notes.")],
    *,
    key: Annotated[list[str] | None, Option("--key", metavar="KEY", help="Only this row. Repeatable.")] = None,
    author: Author = None,
    release: ReleaseOption = None,
    lake: LakeUrl = None,
    where: Where = None,
    since: Since = None,
    until: Until = None,
    **values: object,
) -> None:
    """Write a note on the rows that `compare` lists with the same options."""
    from benchlake.etl.workflows import signoff as signing

    review, options = _open_review(lake, where, since, until, release, values)
    count = signing.annotate(review, author_name(author), text, options, key or ())
    log.info("%s the note of %d row%s", "saved" if text.strip() else "removed", count, "s" * (count != 1))


def _open_review(
    lake: str | None,
    where: list[str] | None,
    since: str | None,
    until: str | None,
    release: str | None,
    values: dict[str, object],
) -> "tuple[Review, CompareOptions]":
    from benchlake.commands.reading import open_comparison
    from benchlake.etl.queries.comparisons.question import sides_of_release

    options: CompareOptions = given_options(_QUERY, values)
    sides = (options.ref, options.cmp) if release is None else ([f"release={release}"],)
    context, selection = open_comparison(lake, where, since, until, *sides)
    if release is not None:
        if options.ref or options.cmp:
            raise UsageError("--release chooses both sides; leave out --ref and --cmp")
        ref, cmp = sides_of_release(context.snapshot, release)
        options = options._replace(ref=[ref], cmp=[cmp])
    return review_sides(context, selection, options), options
