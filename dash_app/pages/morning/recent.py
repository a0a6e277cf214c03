"""The morning page's parts on what has changed lately: new alerts, recoveries, and fixes that await their runs."""

from datetime import datetime

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, el
from benchlake.dash_app.links import link
from benchlake.dash_app.naming import joined
from benchlake.dash_app.request import Request
from benchlake.dash_app.visits import cookie_name, first_new_time
from benchlake.etl.queries.briefing import RECENT, Briefing


def with_new_flags(news: Briefing, seen: datetime | None) -> Briefing:
    """Give the alerts the column `is_new`. The new ones go first, since each card shows only a few."""
    is_new = (pl.col("found") > seen) if seen else pl.lit(False)

    def flagged(alerts: pl.DataFrame) -> pl.DataFrame:
        own = alerts.with_columns(is_new=is_new)
        return own.sort(pl.col("status") != "open", ~pl.col("is_new"), maintain_order=True)

    return news._replace(
        regressions=flagged(news.regressions),
        unconfirmed=flagged(news.unconfirmed),
        progressions=flagged(news.progressions),
    )


def new_badge(is_new: bool) -> Child:
    return kit.badge("New", "accent", hint="Found since your last visit") if is_new else None


def new_notice(request: Request, news: Briefing, seen: datetime | None) -> Child:
    """A line that counts the new alerts of `with_new_flags`, or None if there are none."""
    cards = {
        "regression": news.regressions,
        "unconfirmed regression": news.unconfirmed,
        "progression": news.progressions,
    }
    counts = [kit.count_text(count, noun) for noun, own in cards.items() if (count := int(own["is_new"].sum()))]
    if not counts or seen is None:
        return None
    everything = link("/alerts", request.filters, status="all", found_since=first_new_time(seen))
    dismiss = el(
        html.Button,
        "Mark as seen",
        type="button",
        cls="button quiet",
        data_forgets=cookie_name(request),
        data_path=link("/"),
    )
    summary = el(html.A, f"New since your last visit: {', '.join(counts)}", href=everything)
    return el(html.Div, summary, dismiss, cls="new-alerts")


def fixes_line(request: Request, news: Briefing) -> Child:
    """A link to the regressions that have lately left the page, or None if none has."""
    recovered = f"{kit.count_text(len(news.recovered), 'regression')} recovered in the last {RECENT.days} days"
    awaiting = f"{kit.count_text(len(news.awaiting_runs), 'fix awaits', 'fixes await')} the next runs"
    text = joined(recovered if len(news.recovered) else None, awaiting if len(news.awaiting_runs) else None)
    href = link("/alerts", request.filters, status="fixed", direction="regression", sort="-start_time")
    return kit.card(el(html.A, text, href=href)) if text else None
