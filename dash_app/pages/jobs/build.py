"""/build: one build against its trend or its parent, as `benchlake check` judges it."""

import polars as pl
from dash import html

from benchlake.dash_app import kit
from benchlake.dash_app.kit import Child, Column, Tone, el
from benchlake.dash_app.kit.text import compared_text
from benchlake.dash_app.links import link
from benchlake.dash_app.not_found import NotFoundError
from benchlake.dash_app.pages.columns import METRIC_COLUMN, value_column
from benchlake.dash_app.pages.failures.parts import MESSAGE_COLUMN
from benchlake.dash_app.pages.jobs import parts
from benchlake.dash_app.request import Request
from benchlake.etl.queries.lab.failures import with_pattern
from benchlake.etl.queries.lab.jobs import job_runs, named_job
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.etl.triage.known_issues import KNOWN_ISSUES, with_known_issue
from benchlake.etl.workflows.gate import check
from benchlake.etl.workflows.gate.choice import newest_run
from benchlake.etl.workflows.gate.sides import TEST, ReferenceKind
from benchlake.etl.workflows.gate.summary import MOST_ROWS
from benchlake.models.comparison import BETTER, TOO_FEW, WORSE
from benchlake.models.rows import Row

REFERENCES: dict[str, ReferenceKind | None] = {"auto": None, "trend": "trend", "parent": "parent"}
"""The values of `against` in the address. With None, the check chooses."""
MAX_NAME_LENGTH = 200
"""An unknown job or build comes from the address and can be any length, so it is cut before it is shown."""
_STATUS_TONES: dict[str, Tone] = {"pass": "good", "regression": "bad", "nothing to judge": "neutral"}
_VERDICT_TONES: dict[str, Tone] = {WORSE: "bad", BETTER: "good"}


def render(snapshot: Snapshot, request: Request) -> Child:
    selection = request.selection("against")
    found = _named_runs(snapshot, request)
    if len(found) > 1:
        return _job_chooser(request, found)
    runs = job_runs(snapshot, found["job"].item())
    position = runs["run_index"].to_list().index(found["run_index"].item())
    run = runs.row(position, named=True)
    title = f"Build {run['build']}"
    steps = [_step_button(request, runs, position - 1, "Previous"), _step_button(request, runs, position + 1, "Next")]
    about = el(html.Div, kit.card(parts.run_facts(snapshot, run)), cls="build-facts")
    rejected = parts.rejected_table(request, runs.slice(position, 1))
    if run["withdrawn"]:
        advice = f"Its results are left out everywhere: {run['withdrawn']}"
        return [kit.page_header(title, None, steps), about, kit.empty_state("This run is withdrawn", advice), rejected]
    against = REFERENCES[request.choice("against", REFERENCES)]
    asked = check.CheckRequest(selection.narrowed(job=run["job"], build=run["build"]), against)
    judged = check.check_build(request.lake, snapshot, request.settings, asked, run)
    choice = kit.segmented(request, "against", {"auto": "Automatic", "trend": "Trend", "parent": "Parent"})
    names = _test_names(snapshot, run)
    return [
        kit.page_header(title, [_status_badge(judged), f" against {judged.reference}"], choice, steps),
        kit.filter_bar(request, {}, "tests") if selection.without("job", "build").filters else None,
        about,
        _tiles(run, judged),
        kit.card([el(html.P, note) for note in judged.notes[:MOST_ROWS]], title="Notes") if judged.notes else None,
        _failures_table(snapshot, request, judged, names),
        kit.card(el(html.P, judged.cause.text), title="Cause") if judged.cause else None,
        _results_table(request, judged, names),
        rejected,
    ]


def _named_runs(snapshot: Snapshot, request: Request) -> pl.DataFrame:
    """The runs that the address names. Raises NotFoundError if there are none.

    Without a build, that is the newest run. Without a job, it is each job's run of that build.
    """
    job = request.get("job")
    build = request.get("build").strip()
    found = snapshot.runs
    if job:
        if (name := named_job(snapshot, job)) is None:
            raise _not_found("No such job", job, kit.button("See all jobs", link("/jobs"), primary=True))
        job = name
        found = found.filter(pl.col("job") == name)
    found = found.filter(pl.col("build") == build) if build else newest_run(found)
    if found.is_empty():
        next_step = kit.button(
            "See the job's builds" if job else "See all jobs", link("/jobs", job=job or None), primary=True
        )
        raise _not_found("No such build", build, next_step)
    return found


def _not_found(title: str, name: str, next_step: Child) -> NotFoundError:
    advice: Child = [
        el(html.Code, name[:MAX_NAME_LENGTH]),
        " is not in the lake. It may be mistyped, or not ingested yet.",
    ]
    return NotFoundError(kit.empty_state(title, advice, next_step, icon="search"))


def _job_chooser(request: Request, runs: pl.DataFrame) -> Child:
    """A table of the jobs that have this build, as when one CI run starts several jobs under its number."""
    columns = [
        Column("job", "Job", lambda run: el(html.A, run["job"], href=request.link(job=run["job"], q=None)), wrap=True),
        Column("start_time", "Started (UTC)"),
        Column("dut_version", "Version"),
        Column("passed", "Passed"),
        Column("failed", "Failed", parts.failed_count),
    ]
    rows = runs.select(column.name for column in columns).with_columns(pl.col(pl.Categorical).cast(pl.String))
    header = kit.page_header(f"Build {runs['build'][0]}", f"{len(runs):,} jobs have this build. Choose one.")
    return [header, kit.table(request, rows, columns, filename="runs.csv")]


def _step_button(request: Request, runs: pl.DataFrame, position: int, label: str) -> Child:
    """A button to the job's run at `position`, disabled if there is none. It keeps filters, but not page numbers."""
    if not 0 <= position < len(runs):
        return el(html.A, label, cls="button", role="link", aria_disabled=True, in_report=kit.InReport.NEVER)
    carried_over = [pair for pair in request.without("job", "build").pairs if not pair[0].endswith("page")]
    return kit.button(label, link("/build", carried_over, job=runs["job"][position], build=runs["build"][position]))


def _test_names(snapshot: Snapshot, run: Row) -> pl.DataFrame:
    """For each test, the columns for its name and link: as this run has them, or else as the trend does."""
    in_run = snapshot.results["test_index"].filter(snapshot.results["run_index"] == run["run_index"])
    preferred_last = snapshot.tests.sort(pl.col("test_index").is_in(in_run.implode()), "trending")
    tests = preferred_last.unique(TEST, keep="last")
    return tests.select(*TEST, "stream", *parts.NAME_COLUMNS)


def _status_badge(judged: check.Judgement) -> Child:
    if judged.tests["blamed"].any() and not (judged.series["verdict"] == WORSE).any():
        return kit.badge("New failures", "bad")
    return kit.badge(judged.headline, _STATUS_TONES[judged.status])


def _tiles(run: Row, judged: check.Judgement) -> Child:
    def tile(label: str, count: int, note: str, tone: Tone) -> Child:
        return kit.stat_tile(label, f"{count:,}", note, tone=tone if count else "neutral")

    def series_with(verdict: str) -> int:
        return int((judged.series["verdict"] == verdict).sum())

    of_all = f"of {len(judged.series) - series_with(TOO_FEW):,} judged series"
    return kit.grid(
        tile("Passed", run["passed"], "results in the whole run", "neutral"),
        tile(
            "Failed",
            run["failed"],
            f"{int(judged.tests['blamed'].sum()):,} newly failing, vanished or without a value",
            "bad",
        ),
        tile("Worse", series_with(WORSE), of_all, "bad"),
        tile("Better", series_with(BETTER), of_all, "good"),
        column=180,
        stretch=True,
    )


def _test_columns(judged: check.Judgement) -> list[Column]:
    """The test's name, and its testbed if the build ran on several, which may all have a test of that name."""
    testbeds = {*judged.series["testbed"].unique(), *judged.tests["testbed"].unique()}
    test = Column("test_id", "Test", parts.test_link, wrap=True)
    return [test, Column("testbed", "Testbed", wrap=True)] if len(testbeds) > 1 else [test]


def _failures_table(snapshot: Snapshot, request: Request, judged: check.Judgement, names: pl.DataFrame) -> Child:
    """The tests that the check has an outcome for, such as failed, vanished or fixed. New tests are left out."""
    if (tests := judged.tests.filter(pl.col("outcome") != "new")).is_empty():
        return None
    rows = tests.join(names, TEST, "left", maintain_order="left").with_columns(pl.col(pl.Categorical).cast(pl.String))
    rows = with_known_issue(with_pattern(snapshot, rows), request.journals.read(KNOWN_ISSUES))

    def outcome(row: Row) -> Child:
        unblamed_tone: Tone = "good" if row["outcome"] == "fixed" else "neutral"
        return kit.badge(row["outcome"].capitalize(), "bad" if row["blamed"] else unblamed_tone)

    columns = [*_test_columns(judged), Column("outcome", "Outcome", outcome), MESSAGE_COLUMN]
    return kit.table(request, rows, columns, name="failures", title="Failures", page_size=10)


def _results_table(request: Request, judged: check.Judgement, names: pl.DataFrame) -> Child:
    """Each judged series against its reference, with a column of suspects if there are any."""
    series = judged.series
    if series.is_empty():
        return kit.empty_state("No measurements to judge", "No selected test passed with a watched metric.")

    columns = [
        *_test_columns(judged),
        METRIC_COLUMN,
        value_column("ref_mean", "Reference"),
        value_column("cmp_mean", "This build"),
        Column(
            "change_percent",
            "Change",
            lambda row: compared_text(row["change_percent"], row["ref_mean"], row["cmp_mean"]),
        ),
        Column(
            "verdict", "Verdict", lambda row: kit.badge(row["verdict"], _VERDICT_TONES.get(row["verdict"], "neutral"))
        ),
    ]
    if series["suspect"].count():
        breakdown = judged.cause.breakdown if judged.cause else None
        columns.append(Column("suspect", f"Suspect {breakdown.part}" if breakdown else "Suspect"))
    rows = series.join(names, TEST, "left", maintain_order="left")
    return kit.table(request, rows, columns, name="results", title="Results")
