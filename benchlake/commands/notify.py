"""The command that sends the digest."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from benchlake.commands.options import LakeUrl, Where
from benchlake.models.errors import UsageError

if TYPE_CHECKING:
    from benchlake.etl.workflows.notify.announce import Announcer
    from benchlake.etl.workflows.notify.targets import NotifyTarget

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command()
def notify(
    lake: LakeUrl = None,
    to: Annotated[
        list[str] | None,
        Option(metavar="URL", help="A mailtos://, slack:// or webhook URL. Repeatable. Default: the notify setting."),
    ] = None,
    where: Where = None,
    nightly: Annotated[bool, Option("--nightly", help="Send even without news, and list open regressions.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the digest; send and record nothing.")] = False,
) -> None:
    """Announce new alerts by e-mail, Slack or webhook, once to each target."""
    from benchlake.commands.reading import open_selection
    from benchlake.etl.workflows.notify.announce import Announcer
    from benchlake.etl.workflows.notify.targets import NotifyTarget

    context, selection = open_selection(lake, where)
    listed = context.settings.notify
    site = context.settings.dashboard_url
    urls = to or (listed.split() if isinstance(listed, str) else listed)
    if not urls and not dry_run:
        raise UsageError("there is no target; give --to URL, or set notify in benchlake.toml or BENCHLAKE_NOTIFY")
    given = [NotifyTarget(url, number) for number, url in enumerate(urls, 1)]
    targets = list({target.id: target for target in given}.values())  # a URL that is given twice gets one digest
    announcer = Announcer(context.lake, context.snapshot, selection, datetime.now(UTC), site, nightly)
    if dry_run:
        _print_digests(announcer, targets)
    elif not _send_digests(announcer, targets):
        raise typer.Exit(1)


def _print_digests(announcer: "Announcer", targets: Sequence["NotifyTarget"]) -> None:
    """Print what each target would get, or without targets what a new one would."""
    from benchlake.etl.workflows.notify.rendering import as_text

    readers: Sequence[NotifyTarget | None] = targets or (None,)
    for target in readers:
        label = target.label if target else "a new target"
        if digest := announcer.preview(target):
            print(f"To: {label}\nSubject: {digest.subject}\n\n{as_text(digest)}\n")
        else:
            log.info("%s: nothing new", label)


def _send_digests(announcer: "Announcer", targets: Sequence["NotifyTarget"]) -> bool:
    """Send to every target, even after one has failed. Returns whether all succeeded."""
    from benchlake.etl.workflows.notify.targets import DeliveryError

    has_succeeded = True
    for target in targets:
        try:
            digest = announcer.announce(target)
            log.info("%s: %s", target.label, f"sent {digest.subject!r}" if digest else "nothing new")
        except DeliveryError as error:
            log.error("%s; the next run tries again", str(error).rstrip("."))
            has_succeeded = False
    return has_succeeded
