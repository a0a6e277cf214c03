"""The command that sends the digest."""

import logging
from datetime import UTC, datetime
from typing import Annotated

import typer
from typer import Option

from benchlake.commands.options import LakeUrl, Where
from benchlake.models.errors import UsageError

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
    from benchlake.etl.workflows.notify.rendering import as_text
    from benchlake.etl.workflows.notify.targets import DeliveryError, Target

    context, selection = open_selection(lake, where)
    listed = context.settings.notify
    site = context.settings.dashboard_url
    urls = to or (listed.split() if isinstance(listed, str) else listed)
    if not urls and not dry_run:
        raise UsageError("there is no target; give --to URL, or set notify in benchlake.toml or BENCHLAKE_NOTIFY")
    given = [Target(url, number) for number, url in enumerate(urls, 1)]
    targets = list({target.id: target for target in given}.values())
    announcer = Announcer(context.lake, context.snapshot, selection, datetime.now(UTC), site, nightly)
    if dry_run:
        for each in targets if targets else (None,):
            label = each.label if each else "a new target"
            if digest := announcer.preview(each):
                print(f"To: {label}\nSubject: {digest.subject}\n\n{as_text(digest)}\n")
            else:
                log.info("%s: nothing new", label)
        return
    has_failed = False
    for target in targets:
        try:
            digest = announcer.announce(target)
            log.info("%s: %s", target.label, f"sent {digest.subject!r}" if digest else "nothing new")
        except DeliveryError as error:
            log.error("%s; the next run tries again", str(error).rstrip("."))
            has_failed = True
    raise typer.Exit(int(has_failed))
