"""Figures are plain dicts, for speed. Here Plotly's own classes check every kind that a page or the report draws."""

import inspect
import pkgutil
import sys
from functools import wraps
from importlib import import_module
from urllib.parse import parse_qsl

import plotly.graph_objects as go
import pytest
from dash import dcc

from benchlake.dash_app import figures
from benchlake.dash_app.kit import Node
from benchlake.dash_app.kit.nodes import flattened
from benchlake.dash_app.pages import PAGES
from benchlake.dash_app.pages.releases.page import VIEWS
from benchlake.dash_app.report.chapters import chosen_chapters
from benchlake.dash_app.report.outline import Outline
from benchlake.dash_app.report.subject import ReportSubject
from benchlake.dash_app.views import Site
from benchlake.etl.ingest.context.labels import Labels
from benchlake.models.selection import Selection
from benchlake.models.settings import Settings
from tests.dash_app.page_requests import request_to
from tests.parameterised_lakes import write_build
from tests.raw_files import RawFiles, id_of, ingest

FEW_TESTS = "testbed=3n-icx&area=ip6&cores=1c"
DEMO_ADDRESSES = (
    "/",
    "/comparisons?testbed=3n-icx",
    "/jobs?job=csit-vpp-perf-mrr-daily-master-3n-icx",
    "/testbeds?testbed=2n-icx",
    "/testbeds?testbed=3n-icx",
    *(f"/telemetry?{FEW_TESTS}&view={view}" for view in ("history", "run", "diff")),
    f"/trending?{FEW_TESTS}&metric=pdr",
    f"/trending?{FEW_TESTS}&trials=on&values=percent",
    *(f"/trending?{FEW_TESTS}&layout={layout}" for layout in ("grid", "heatmap")),
    *(f"/releases?release=2606,2610&view={view.name}" for view in VIEWS),
)
PARAMETER_ADDRESSES = (
    "/comparisons",
    "/releases?view=other&release=1.0,2.0",
    "/releases?view=density&release=2610",
    *(f"/trending?suite=tests/test_io.py&layout={layout}" for layout in ("overlay", "scaling", "heatmap")),
)


@pytest.fixture
def uncalled(monkeypatch):
    """The public functions of dash_app/figures that have not been called yet, by their full names."""
    for page in PAGES:
        page.import_module()
    for view in VIEWS:
        assert view.owner
    modules = [import_module(each.name) for each in pkgutil.walk_packages(figures.__path__, f"{figures.__name__}.")]
    modules.remove(figures.flame)  # it draws HTML, without Plotly
    names = {
        function: f"{module.__name__}.{name}"
        for module in modules
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__ and not name.startswith("_")
    }
    waiting = set(names.values())

    def recording(function):
        @wraps(function)
        def call(*arguments, **options):
            waiting.discard(names[function])
            return function(*arguments, **options)

        return call

    for module in [module for name, module in sys.modules.items() if name.startswith("benchlake.dash_app.")]:
        for name, function in inspect.getmembers(module, inspect.isfunction):
            if function in names:
                monkeypatch.setattr(module, name, recording(function))
    return waiting


def graphs_in(tree):
    for node in flattened([tree]):
        if isinstance(node, dcc.Graph):
            yield node
        elif isinstance(node, Node):
            yield from graphs_in(getattr(node, "children", None))


def page_graphs(site, address):
    """The graphs at an address, and those that a click on its first point opens."""
    path, _, query = address.partition("?")

    def draw(*more):
        view = site.view(path, [*parse_qsl(query), *more])
        assert view.status == 200, (address, more)
        return list(graphs_in(view.content))

    graphs = draw()
    clicks = (
        (graph.id["click_key"], trace["customdata"][-1][0])
        for graph in graphs
        for trace in graph.figure["data"]
        if graph.id["click_key"] and trace.get("customdata") and isinstance(trace["customdata"][-1][0], str)
    )
    return graphs + draw(click) if (click := next(clicks, None)) else graphs


def report_graphs(site, *, trends):
    """The graphs of the last sheet of each chapter."""
    selection = Selection(tuple(parse_qsl(FEW_TESTS)))
    subject = ReportSubject.of(request_to(site.lake, static=True), Outline(), selection, trends=trends)
    sheets = [sheet for chapter in chosen_chapters(subject) for sheet in list(chapter.sheets(subject))[-1:]]
    return list(graphs_in([sheet.draw(subject.request_for(sheet.path, sheet.pairs)) for sheet in sheets]))


def shape_of(value):
    """A value's keys and types. Figures of one shape differ only in their numbers and words."""
    if isinstance(value, dict):
        return frozenset((key, shape_of(each)) for key, each in value.items())
    if isinstance(value, list | tuple):
        return list, frozenset(map(shape_of, value))
    return type(value)


def test_plotly_accepts_every_kind_of_figure(uncalled, demo_lake, tmp_path):
    for build in (1, 2):
        files = write_build(tmp_path / str(build), slowdown=build)
        ingest(tmp_path / "lake", files, job="ci", build=str(build), labels=Labels(release=f"{build}.0"))
    raw = RawFiles(tmp_path / "raw")  # The demo has no density test that ran with both ways of sharing cores.
    for share in ("1t", "2t"):
        raw.add(job="csit-vpp-perf-report-iterative-2610-2n-icx", test_id=id_of(f"2ch-16vh-8vm{share}", area="nfv"))
    raw.ingest(tmp_path / "lake")
    demo = Site(Settings(lake=str(demo_lake)), "127.0.0.1")
    tools = Site(Settings(lake=str(tmp_path / "lake")), "127.0.0.1")
    explained_alert = demo.snapshot().alerts.drop_nulls("suspect")["id"][0]
    visits = [
        *((demo, address) for address in (*DEMO_ADDRESSES, f"/alerts/{explained_alert}")),
        *((tools, address) for address in PARAMETER_ADDRESSES),
    ]
    drawn = {address: page_graphs(site, address) for site, address in visits}
    drawn |= {f"report, {trends=}": report_graphs(demo, trends=trends) for trends in (False, True)}
    kinds = {shape_of(graph.figure): (place, graph.figure) for place, graphs in drawn.items() for graph in graphs}
    refused = {}
    for place, figure in kinds.values():
        try:
            go.Figure(figure)
        except ValueError as error:
            refused[" ".join(str(error).split())[:200]] = place
    assert refused == {}
    assert uncalled == set(), "add an address that draws these"
