"""The command that runs a test plan on a testbed."""

import logging
import signal
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from benchlake.commands.options import INTERRUPTED

app = typer.Typer()
log = logging.getLogger(__name__)
SOME_TESTS_FAILED = 3


@app.command()
def run(
    path: Annotated[Path, Argument(metavar="PLAN", help="A TOML test plan.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="Write JOB/BUILD/ here.")] = Path("results"),
    tags: Annotated[str | None, Option(metavar="EXPR", help="Run only these, such as 'mrr and not imix'.")] = None,
    job: Annotated[str | None, Option(help="The job's name. Default: from the plan, CI or the file's name.")] = None,
    build: Annotated[str | None, Option(help="The build's name. Default: from CI, or the time.")] = None,
    testbed: Annotated[str | None, Option(help="The testbed. Default: from the plan.")] = None,
    version: Annotated[str | None, Option(help="The version under test. Default: from the plan.")] = None,
    branch: Annotated[str | None, Option(help="The branch under test. Default: from CI or git.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check the plan and list its tests.")] = False,
) -> None:
    """Run a test plan, write its results, and print their folder.

    Exits with 3 if any test failed.
    """
    from benchlake.etl.testbed.agent.plan import load_plan, select
    from benchlake.etl.testbed.agent.runner import new_run, run_plan

    plan = load_plan(path)
    if tags:
        plan = plan._replace(tests=select(plan.tests, tags))
    if dry_run:
        for test in plan.tests:
            print(test.id, " ".join(test.tags), sep="\t")
        return
    # A cancelled job or a closed terminal stops the tests as Ctrl-C does.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup
            signal.signal(ending, signal.default_int_handler)
    started = new_run(plan, output, job=job, build=build, testbed=testbed, version=version, branch=branch)
    try:
        outcomes = run_plan(plan, started)
    except KeyboardInterrupt:
        log.error("interrupted; the finished tests are in %s", started.folder)
        raise typer.Exit(INTERRUPTED) from None
    failed = sum(bool(outcome.message) for outcome in outcomes)
    log.info("%d passed, %d failed", len(outcomes) - failed, failed)
    print(started.folder)
    raise typer.Exit(SOME_TESTS_FAILED if failed else 0)
