"""The command that writes the static report."""

import logging
import posixpath
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from benchlake.commands.options import LakeUrl, Where

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command()
def report(
    destination: Annotated[
        str, Argument(metavar="[DEST]", help="A folder or s3://BUCKET/PREFIX. NAME.html is one file, to print.")
    ] = "report",
    lake: LakeUrl = None,
    release: Annotated[str | None, Option(metavar="NAME", help="Default: the newest release, if there is one.")] = None,
    trends: Annotated[
        bool, Option("--trends", help="Write the trends and alerts, even if there are releases.")
    ] = False,
    where: Where = None,
    since: Annotated[str | None, Option(metavar="TIME", help="With --trends: from this date or age (90d) on.")] = None,
    settings: Annotated[
        Path | None, Option(metavar="FILE", help="A TOML file that chooses chapters, and sections by tag expression.")
    ] = None,
) -> None:
    """Write a release, or the trends, as a site or one file that opens without a server."""
    from benchlake.commands.reading import open_selection
    from benchlake.dash_app.report.one_file import one_file
    from benchlake.dash_app.report.outline import Outline, read_outline
    from benchlake.dash_app.report.publishing import INDEX_FILE, publish, publish_one
    from benchlake.dash_app.report.site import report_files
    from benchlake.dash_app.report.subject import ReportSubject
    from benchlake.dash_app.request import Request
    from benchlake.etl.storage import open_storage
    from benchlake.models.selection import FILTER_KEYS

    folder, name = posixpath.split(destination)
    is_one_file = name.lower().endswith(".html")
    storage = open_storage(folder or "." if is_one_file else destination)
    outline = read_outline(settings) if settings else Outline()
    filters = list(where or ())
    if release is not None:
        filters.append(f"release={release}")
    context, selection = open_selection(lake, filters, since, open_keys=FILTER_KEYS)
    request = Request(
        "/",
        lake=context.lake,
        settings=context.settings,
        journals=context.journals,
        get_snapshot=context.get_snapshot,
        static=True,
    )
    subject = ReportSubject.of(request, outline, selection, trends=trends)
    if is_one_file:
        publish_one(storage, name, one_file(subject))
        print(storage.url_of(name))
        return
    files = report_files(subject)
    publish(storage, files)
    log.info("%s: %s files, %.1f MB", subject.title, f"{len(files):,}", sum(map(len, files.values())) / 1e6)
    print(storage.url_of(INDEX_FILE))
