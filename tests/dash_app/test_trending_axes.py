"""Trend charts along builds and commits, on a simulated history that has no times."""

import json
import re
import shutil
from hashlib import sha1
from html import unescape
from random import Random

import plotly.graph_objects as go
import pytest

from benchlake import Lake
from benchlake.dash_app.app import create_app
from benchlake.models.settings import Settings
from tests.dash_app.driving import (
    components,
    first_view,
    pick,
    point_at,
    reload,
    slow_answers,
    traces,
    type_in,
    view_of,
    visit,
)

BUILDS = [str(number) for number in range(95, 115)]
FIRST_SLOW = BUILDS.index("107")
FAILED = BUILDS.index("99")


def commit_of(position):
    """Two builds in a row measure the same commit."""
    return sha1(bytes([position // 2]), usedforsecurity=False).hexdigest()


def results_of(position, build, random):
    """From FIRST_SLOW on, the time is 30% longer and there are allocations."""
    run = {"test": "parse", "job": "ci", "build": build, "commit": commit_of(position), "hosts": ["runner"]}
    if position == FAILED:
        return [run | {"passed": False, "message": "Crashed"}]
    is_slow = position >= FIRST_SLOW
    return [
        run | {"value": random.gauss(13 if is_slow else 10, 0.01), "unit": "ms"},
        run | {"metric": "allocations", "value": 4 * is_slow, "unit": "allocs/op", "better": "lower"},
    ]


@pytest.fixture(scope="module")
def untimed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("untimed") / "lake"
    random = Random(0)
    Lake(folder).add([row for position, build in enumerate(BUILDS) for row in results_of(position, build, random)])
    return folder


@pytest.fixture(scope="module")
def own_client(untimed):
    return create_app(Settings(lake=str(untimed))).test_client()


def figures(client, address):
    response = client.get(address)
    assert response.status_code == 200
    return [graph["figure"] for graph in components(view_of(response), "Graph")]


def labels(figure):
    return list(figure["layout"]["xaxis"]["labelalias"].values())


def ticks(page):
    return page.locator(".xtick text").all_text_contents()


def test_every_chart_of_a_history_without_times_runs_along_its_builds(own_client, untimed):
    alert = Lake(untimed).alerts()["id"][0]
    for address in ("/trending", "/trending?layout=grid", "/test?test_id=parse", f"/alerts/{alert}", "/"):
        figure = figures(own_client, address)[0]
        x_of = {trace["meta"]: trace["x"] for trace in figure["data"]}
        assert labels(figure) == BUILDS, address
        assert x_of["samples"] == [position for position in range(len(BUILDS)) if position != FAILED]
        assert x_of["failures"] == [FAILED]
        assert x_of["changes"] == [FIRST_SLOW]
    [window] = figure["layout"]["shapes"]
    assert (window["x0"], window["x1"]) == (FIRST_SLOW - 1, FIRST_SLOW)
    assert labels(figures(own_client, "/trending?layout=heatmap")[0]) == BUILDS


def test_the_address_chooses_the_axis(own_client, client):
    by_commit = figures(own_client, "/trending?axis=commit")[0]
    assert labels(by_commit) == [commit_of(position)[:10] for position in range(0, len(BUILDS), 2)]
    assert figures(own_client, "/trending?axis=time")[0]["layout"]["xaxis"]["type"] == "date"
    assert own_client.get("/trending?axis=sideways").status_code == 400
    two_jobs = "/trending?test=ethip4-ip4base&testbed=2n-icx,3n-icx&driver=avf&frame_size=64b&cores=1c&metric=mrr"
    assert figures(client, two_jobs)[0]["layout"]["xaxis"]["type"] == "date"
    [by_build] = figures(client, two_jobs + "&axis=build")
    samples = [trace for trace in by_build["data"] if trace["meta"] == "samples"]
    assert len(samples) == 2
    assert all(trace["x"] == sorted(set(trace["x"])) for trace in samples)
    for figure in (by_commit, by_build, *figures(own_client, "/trending?layout=heatmap")):
        go.Figure(json.loads(re.sub(r'"var\(--[\w-]+\)"', '"red"', json.dumps(figure))))


def test_a_change_is_written_in_its_unit_or_says_what_it_is_relative_to(own_client):
    address = "/trending?metric=time&values=percent"
    [figure] = figures(own_client, address)
    [[point, *_, text]] = next(trace["customdata"] for trace in figure["data"] if trace["meta"] == "changes")
    assert re.fullmatch(r"1[23].* % of baseline, new trend 1[23].* % of baseline", unescape(text))
    for view in (address, "/trending?metric=time&layout=heatmap"):
        cells = [cell["children"] for cell in components(view_of(own_client.get(view)), "Td")]
        assert any(re.fullmatch(r"\['1[23](\.\d+)? ms'\]", str(cell)) for cell in cells)
    assert re.search(
        r"% of baseline \S+ Trend 1[23](\.\d+)? ms", first_view(own_client.get(f"{address}&point={point}"))
    )
    from_zero = first_view(own_client.get("/trending?metric=allocations&layout=grid"))
    assert "Regression from 0" in from_zero
    assert from_zero.count('["from 0"]') == 2  # The card's badge and the table's.


@pytest.mark.parametrize("address", ["/trending", "/trending?layout=heatmap", "/test?test_id=parse"])
def test_another_teams_page_has_no_word_or_control_that_is_not_theirs(own_client, address):
    view = view_of(own_client.get(address))
    shown = [props.get(key) for props in components(view) for key in ("placeholder", "label", "data")]
    shown += [child for props in components(view) for child in props.get("children") or [] if isinstance(child, str)]
    assert "Notes" in shown
    assert not re.findall(r"\b(?:NIC|DUT|[Gg]enerator|[Ll]ab|By host|At 2 GHz|30d|Where)\b", str(shown))
    assert address not in [link["href"] for link in components(view, "A") if not link.get("aria-current")]


def test_builds_are_clicked_noted_zoomed_and_switched(page, serve_lake, untimed, tmp_path):
    visit(page, serve_lake(shutil.copytree(untimed, tmp_path / "lake")) + "/trending?metric=time")
    assert ticks(page)[:2] == ["95", "98"]
    page.mouse.click(*point_at(page, ".scatterlayer .trace:last-child .point"))
    page.get_by_role("dialog").get_by_role("link", name="107", exact=True).wait_for()
    page.keyboard.press("Escape")
    page.get_by_role("dialog").wait_for(state="detached")
    page.settle()

    plot = page.locator(".nsewdrag").bounding_box()
    page.mouse.move(plot["x"] + plot["width"] * 0.5, plot["y"] + 100)
    page.mouse.down()
    page.mouse.move(plot["x"] + plot["width"] * 0.7, plot["y"] + 100, steps=4)
    page.mouse.up()
    page.locator(".xtick text", has_text="95").wait_for(state="detached")
    assert ticks(page) == BUILDS[10:14]
    assert "since" not in page.url

    type_in(page.get_by_label("What happened"), "gcc")
    pick(page.get_by_role("textbox", name="From build"), "107")
    page.get_by_role("button", name="Add the note").click()
    page.locator(".lab-notes").wait_for()
    slow_answers(page)
    page.get_by_role("link", name="Commit", exact=True).first.click()
    page.get_by_role("link", name="% of baseline").click()
    reload(page)
    assert ticks(page)[0] == commit_of(0)[:10]
    assert page.locator(".ytitle").text_content() == "% of baseline"
    assert traces(page, "notes")[0]["x"] == [FIRST_SLOW // 2]
    assert re.search(r"\t1[23](\.\d+)? ms\t", page.locator("tbody").inner_text())
