"""An alert's commits, and the page of a commit."""

from datetime import UTC, datetime

import pytest
from dash import html

from benchlake import Lake
from benchlake.dash_app.views import Site
from benchlake.etl.testbed.simulator import program
from benchlake.etl.testbed.simulator.code import write_program_and_commits
from benchlake.models.settings import Settings
from tests.dash_app.reading import addresses, find, shown, text

CULPRIT = program.commit_hash(program.SLOWER_ESCAPE.commit)


@pytest.fixture(scope="module")
def lake(tmp_path_factory, benchlake):
    """The demo's ordinary program."""
    folder = tmp_path_factory.mktemp("program")
    write_program_and_commits(folder / "raw", str(folder / "lake"), datetime.now(UTC))
    assert benchlake("ingest", "raw", cwd=folder).returncode == 0
    return str(folder / "lake")


@pytest.fixture(scope="module")
def pages(lake):
    return Site(Settings(lake=lake), "127.0.0.1")


def test_each_planted_change_has_its_function_and_its_commit(lake):
    found = Lake(lake).alerts()
    planted = {(change.function, program.commit_hash(change.commit)) for change in program.CHANGES}
    assert set(zip(found["suspect"], found["culprit"], strict=True)) == planted


def test_the_morning_page_and_the_alert_show_the_function_and_the_commit(pages):
    morning = shown(pages, "/")
    alert = shown(pages, next(address for address in addresses(morning) if address.startswith("/alerts/r")))
    for page in (morning, alert):
        assert "escape" in map(text, find(page, html.Code))
        assert program.SLOWER_ESCAPE.subject in text(page)
        assert f"/commits/{CULPRIT}" in addresses(page)
    assert "Commits, ranked against escape" in text(alert)


@pytest.mark.parametrize(
    ("commit", "words"),
    [
        (program.SLOWER_ESCAPE.commit, ["Caused a regression", "md2html/html.py", "First runs that contained it"]),
        (program.FASTER_LINKS.commit, ["Caused a progression", "scan_links"]),
        (program.SLOWER_ESCAPE.commit + 1, ["Not blamed", f"The culprit is {CULPRIT[:10]}"]),
        (31, ["No alert", "What it touched"]),
        (0, ["Not judged"]),
    ],
)
def test_a_commits_page_says_whether_it_changed_anything(pages, commit, words):
    page = text(shown(pages, f"/commits/{program.commit_hash(commit)[:8].upper()}"))
    assert [each for each in words if each not in page] == []


@pytest.mark.parametrize("name", ["0123456789", "", "a,b", "<b>" * 500])
def test_an_unknown_commit_is_not_found(pages, name):
    assert pages.view(f"/commits/{name}", []).status == 404


def test_search_finds_a_commit_that_no_run_measured(pages):
    for words in (CULPRIT[:7], "escape quotes"):
        assert f"/commits/{CULPRIT}" in addresses(shown(pages, f"/search?q={words}"))
