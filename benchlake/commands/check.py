"""The command that passes or fails a build in CI."""

import math
import os
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from benchlake.commands.ingest import AsJson
from benchlake.commands.options import LakeUrl, Where
from benchlake.models.errors import BenchlakeError, UsageError

app = typer.Typer()
EXIT_STATUS = {"pass": 0, "regression": 3, "nothing to judge": 4}


class AgainstChoice(StrEnum):
    PARENT = "parent"
    TREND = "trend"


@app.command()
def check(
    path: Annotated[str | None, Argument(help="Results to judge against the lake, or a per-patch folder.")] = None,
    lake: LakeUrl = None,
    job: Annotated[str | None, Option(help="The job. Default: any; for PATH, as in ingest.")] = None,
    build: Annotated[str | None, Option(help="The build. Default: the newest.")] = None,
    branch: Annotated[str | None, Option(help="The build's branch. Default: any; of several, CI's.")] = None,
    testbed: Annotated[str | None, Option(help="The testbed of PATH, as given to ingest.")] = None,
    profile: Annotated[list[str] | None, Option(metavar="FILE", help="A profile of PATH, as in ingest.")] = None,
    against: Annotated[
        AgainstChoice | None, Option(case_sensitive=False, help="Default: parent for a per-patch build, or else trend.")
    ] = None,
    ref: Annotated[str | None, Option(metavar="PATH", help="Result files to judge against. Needs no lake.")] = None,
    cmp: Annotated[str | None, Option(metavar="PATH", help="Result files to judge.")] = None,
    where: Where = None,
    least_percent: Annotated[float | None, Option(min=0, help="The least change that counts. Default: 1.")] = None,
    subset: Annotated[bool, Option("--subset", help="The build left tests out on purpose.")] = False,
    allow_short_trend: Annotated[
        bool, Option("--allow-short-trend", help="Exit with 0, not 4, if only earlier runs on this CPU are lacking.")
    ] = False,
    allow_spikes: Annotated[
        bool, Option("--allow-spikes", help="Exit with 0, not 4, if tests only need to be run again.")
    ] = False,
    summary: Annotated[Path | None, Option(metavar="FILE", help="Also append the Markdown to this file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Judge a build against its parent or its trend, or result files against others.

    Exits with 3 on a regression, a new failure or a lost test or value, and with 4 if too little can be judged.
    """
    from benchlake.commands.reading import open_selection
    from benchlake.etl.ingest.context.ci import read_ci
    from benchlake.etl.ingest.context.options import IngestOptions
    from benchlake.etl.ingest.profiles.files import ProfileFile
    from benchlake.etl.storage import Access
    from benchlake.etl.workflows.gate import summary as texts
    from benchlake.etl.workflows.gate.candidate import check_candidate, is_per_patch
    from benchlake.etl.workflows.gate.check import CheckRequest, check_build
    from benchlake.etl.workflows.gate.files import check_files
    from benchlake.models.selection import Selection, split_pairs
    from benchlake.settings import load_settings

    if least_percent is not None and not math.isfinite(least_percent):
        raise UsageError("--least-percent must be a number, such as 2.5")
    if "" in (path, ref, cmp, job, build, branch):
        raise UsageError("a path, job, build or branch is empty; is its variable set?")
    if branch and (path or ref or cmp):
        raise UsageError("--branch chooses a build in a lake; leave it out to judge files")
    is_candidate = path and not (ref or cmp) and not is_per_patch(path)
    if testbed is not None and not is_candidate:
        raise UsageError("--testbed names the testbed of PATH; otherwise choose one with --where testbed=NAME")
    if profile and not is_candidate:
        raise UsageError("--profile belongs to PATH; to compare two profiles, use `benchlake why`")
    # What is judged: result files against the lake, files against other files, or a build that is in the lake.
    if path and is_candidate:
        selection = Selection.parse(split_pairs(where or []))
        request = CheckRequest(
            selection, against.value if against else None, least_percent, subset, of_files=True, job=job
        )
        profiles = tuple(ProfileFile.at(url, Access()) for url in profile or ())
        options = IngestOptions(job, build, testbed, ci=read_ci(os.environ), profiles=profiles)
        judged = check_candidate(path, load_settings(lake=lake), options, request)
    elif paths := [each for each in (path, ref, cmp) if each]:
        if lake or job or build or against is AgainstChoice.TREND or (path and len(paths) > 1):
            raise UsageError("give a per-patch PATH, or --ref and --cmp, or a build in a lake; they do not combine")
        request = CheckRequest(Selection.parse(split_pairs(where or [])), None, least_percent, subset)
        judged = check_files(paths[0], paths[-1], load_settings(), request)
    else:
        named = [f"{key}={value}" for key, value in {"job": job, "build": build, "branch": branch}.items() if value]
        context, selection = open_selection(lake, [*(where or []), *named], open_keys=("branch",))
        selection = replace(selection, exact_commits=True)
        request = CheckRequest(
            selection, against.value if against else None, least_percent, subset, read_ci(os.environ)
        )
        judged = check_build(context.lake, context.snapshot, context.settings, request)
    markdown = texts.as_markdown(judged)
    typer.echo(texts.as_json(judged) if as_json else markdown, nl=False)
    if summary:
        _append_summary(summary, markdown)
    raise typer.Exit(EXIT_STATUS[judged.status_allowing(short_trend=allow_short_trend, spikes=allow_spikes)])


def _append_summary(path: Path, markdown: str) -> None:
    try:
        with path.open("a", encoding="utf-8") as file:
            file.write(f"{markdown}\n")
    except OSError as error:
        raise BenchlakeError(f"cannot write {path}: {error.strerror}") from error
