import ast
import base64
import json
import os
import zlib
from random import Random
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from benchlake.dash_app.app import create_app
from benchlake.dash_app.not_found import NotFoundError
from benchlake.dash_app.old_links import follow, present_path, states
from benchlake.dash_app.old_links.permalink import parse_literal, read_permalink
from benchlake.dash_app.old_links.vocabulary import series_filters
from benchlake.dash_app.pages.telemetry.history import LABEL_PREFIX
from benchlake.dash_app.routing import as_json
from benchlake.etl.ingest import pipeline
from benchlake.etl.ingest.context.options import IngestOptions
from benchlake.etl.ingest.discovery.sources import Source
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.storage import Access
from benchlake.etl.workers.executors import Executor
from benchlake.models.errors import UsageError
from benchlake.models.settings import Settings
from tests.dash_app.driving import components
from tests.raw_files import RawFiles, id_of

INFRA = "3n-icx-100ge2p1e810cq-avf"
IP4 = {"dut": "vpp", "phy": INFRA, "area": "ip4", "test": "ethip4-ip4base"} | {
    "framesize": "64b",
    "core": "1c",
    "testtype": "mrr",
}
IP6 = IP4 | {"phy": "2n-icx-100ge2p1e810cq-avf", "area": "ip6", "test": "ethip6-ip6base", "framesize": "78b"}
GONE = IP4 | {"test": "ethip4-<b>gone"}
RELEASE = {"rls": "rls2606", "dutver": "26.06-release"}
SIDE = {"dut": "vpp", "dutver": "rls2606-26.06-release", "infra": INFRA} | {
    "core": ["1C"],
    "frmsize": ["64B"],
    "ttype": ["PDR"],
}
LABELS = [["hostname", "retired-sut1"], ["hook", "DUT1"], ["rate", "mrr"], ["thread_name", "vpp_wk_0"]]
PANEL = {
    "metric": dict.fromkeys("01", "vpp.runtime.clocks"),
    "labels": {"0": [*LABELS, ["node_name", "ip4-lookup"]], "1": [*LABELS, ["node_name", "ip4-rewrite"]]},
}
WITH_TELEMETRY = {"store_sel": [IP4], "telemetry": [PANEL], "all-in-one": [[None]], "ignore-host": [[True]]}
AREA = RELEASE | {"dut": "vpp", "phy": INFRA, "area": "ip4"}
QUERY = {"datatype": "iterative", "dut": "vpp", "release": "rls2606", "help": "<topo>", "regexp": "^3n-icx.*1c ipsec"}


def packed(text):
    return base64.urlsafe_b64encode(zlib.compress(text.encode(), 9)).decode().rstrip("=")


def fragment(**state):
    return packed(urlencode(state))


def sides(parameter, value):
    compared = {"set": True, "parameter": parameter, "value": value}
    return {"reference": {"set": True, "selection": SIDE}, "compare": compared}


def open_link(client, path, permalink):
    with client.application.test_request_context():
        return client.application.extensions["site"].view(path, permalink=permalink)


def text_of(content):
    parts = (props.get("children") or [] for props in components(json.loads(as_json(content))))
    return " ".join(text for children in parts for text in children if isinstance(text, str))


def moved_to(view):
    return getattr(view.content, "data-moved-to", None)


def rows_shown(view):
    """The view's CSV."""
    (rows,) = (rows for name, rows in view.request.downloads.items() if name in ("trending.csv", "throughput.csv"))
    found = rows()
    return found.to_dicts() if hasattr(found, "to_dicts") else [row for part in found for row in part.to_dicts()]


@pytest.mark.parametrize(
    ("old", "new"),
    [("/report/", "/releases"), ("/stats/", "/jobs"), ("/news/", "/"), ("/cdocs/methodology/", "/docs")],
)
def test_an_address_is_redirected_under_a_prefix(client, old, new):
    assert client.get(old, base_url="http://localhost/perf").location == f"/perf{new}"


@pytest.mark.parametrize(
    ("path", "state", "new_path", "keys"),
    [
        ("/trending/", {"store_sel": None, "norm": ["normalize"]}, "/trending", "normalise=on"),
        ("/trending/", {"store_sel": [IP4], "show-trials": ["trials"]}, "/trending", "trials=on&stream=trending"),
        ("/report/", {"store_sel": [IP4 | RELEASE]}, "/releases", "release=2606&kind=iterative&driver=avf&cores=1c"),
        (
            "/comparisons/",
            {"selected": sides("dutver", "rls2610-26.10-release"), "outliers": ["outliers"]},
            "/comparisons",
            "ref=release=2606&cmp=release=2610&cmp=dut_version=26.10-release&metric=pdr&drop_outliers=on",
        ),
        ("/comparisons/", {"selected": sides("core", "2C")}, "/comparisons", "ref=cores=1c&cmp=cores=2c&release=2606"),
        ("/comparisons/", {"selected": sides("ttype", "NDR")}, "/comparisons", "ref=metric=pdr&cmp=metric=ndr"),
        ("/coverage/", {"selection": AREA}, "/coverage", "kind=coverage&area=ip4&testbed=3n-icx&view=ndrpdr"),
        (
            "/stats/",
            {"job": "csit-vpp-perf-mrr-daily-master-3n-icx"},
            "/jobs",
            "job=csit-vpp-perf-mrr-daily-master-3n-icx",
        ),
        ("/news/", {"period": "period-last"}, "/", ""),
        ("/news/", {"period": "period-long"}, "/alerts", "status=all"),
        ("/search/", {"selection": QUERY}, "/search", "q=3n-icx 1c ipsec&kind=iterative&release=2606&dut=vpp"),
    ],
)
def test_a_permalink_opens_its_view(client, path, state, new_path, keys):
    view = open_link(client, path, fragment(**state))
    assert view.status == 200, text_of(view.content)
    address = urlsplit(moved_to(view))
    assert address.path == new_path
    assert set(parse_qsl(keys)) <= set(parse_qsl(address.query))
    assert "Nothing " not in text_of(view.content)


@pytest.mark.parametrize("extra", [{}, RELEASE], ids=["trending", "report"])
def test_unrelated_series_are_shown_and_no_others(client, extra):
    asked = [IP4, IP6, IP4 | {"core": "2c"}]
    view = open_link(client, "/report/" if extra else "/trending/", fragment(store_sel=[s | extra for s in asked]))
    shown = {(row["testbed"], row["test_id"].rpartition(".")[2]) for row in rows_shown(view)}
    assert shown == {(s["phy"][:6], f"{s['framesize']}-{s['core']}-avf-{s['test']}-mrr") for s in asked}
    assert "other combinations" not in text_of(view.content)


@pytest.mark.parametrize(("path", "extra"), [("/trending/", {}), ("/report/", RELEASE)])
def test_a_wider_view_says_so(client, path, extra):
    asked = [IP4 | extra | {"testtype": "pdr"}, IP4 | extra | {"testtype": "ndr", "core": "2c"}]
    assert "The link's own 2 series" in text_of(open_link(client, path, fragment(store_sel=asked)).content)


@pytest.fixture(scope="module")
def builds_shown(tmp_path_factory):
    """On a lake whose one test moved to another host, and was then renamed."""
    folder = tmp_path_factory.mktemp("moved")
    raw = RawFiles(folder / "raw")
    for build, name, host in [(1, "old", "192.0.2.1"), (2, "old", "192.0.2.2"), (3, "new", "192.0.2.2")]:
        raw.add(build, name, hosts=[host])
    settings = Settings(lake=str(folder / "lake"), aliases={id_of("old"): id_of("new")})
    pipeline.ingest(LakeStore(settings.lake), [Source(raw.url, Access())], settings, Executor(), IngestOptions())
    client = create_app(settings).test_client()

    def builds(**changes):
        series = IP4 | {"phy": "3n-icx-100ge2p1e810cq-dpdk", "test": "ethip4-new"} | changes
        view = open_link(client, "/trending/", fragment(store_sel=[series]))
        return "".join(row["build"] for row in rows_shown(view)) if moved_to(view) else None, view

    return builds


def test_hosts_filter_only_if_they_leave_results_out(builds_shown):
    builds, view = builds_shown(host=["192.0.2.1", "192.0.2.2"])
    assert (builds, "host=" in moved_to(view)) == ("123", False)
    assert builds_shown(host=["192.0.2.2"])[0] == "23"
    builds, view = builds_shown(host=["192.0.2.9"])
    assert (builds, "See it on other hosts" in text_of(view.content)) == (None, True)


def test_what_the_lake_lacks_is_named(client):
    some = open_link(client, "/trending/", fragment(store_sel=[IP4, GONE]))
    assert (some.status, {row["test"] for row in rows_shown(some)}) == (200, {IP4["test"]})
    assert GONE["test"] in text_of(some.content)
    for path, state, name in [
        ("/trending/", {"store_sel": [GONE]}, GONE["test"]),
        ("/report/", {"store_sel": [IP4 | RELEASE | {"dutver": "26.06-rc1"}]}, "See it in release 2606 · 26.06-rel"),
        ("/comparisons/", {"selected": sides("dutver", "rls2402-24.02-release")}, "24.02-release"),
        ("/coverage/", {"selection": AREA | {"area": "srv9"}}, "srv9"),
        ("/stats/", {"job": "retired-job"}, "retired-job"),
    ]:
        view = open_link(client, path, fragment(**state))
        assert (view.status, moved_to(view)) == (404, None)
        assert name in text_of(view.content)


def test_a_renamed_test_is_found(builds_shown):
    assert builds_shown(test="ethip4-old")[0] == "123"


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"testtype": "ndr"}, {"test_type": "ndrpdr", "metric": "ndr,ndr_bandwidth"}),
        ({"testtype": "PDR"}, {"test_type": "ndrpdr", "metric": "pdr,pdr_bandwidth,latency_forward_50_avg"}),
        ({"testtype": "soak"}, {"test_type": "soak", "metric": "soak,soak_bandwidth", "search": None}),
        ({"testtype": "bps"}, {"test_type": "hoststack", "metric": "hoststack_bandwidth", "search": "-bps"}),
        ({"testtype": "cps"}, {"test_type": "hoststack", "search": "-cps"}),
        ({"dut": "trex"}, {"dut": "trex", "cores": None, "frame_size": "64b"}),
        ({"phy": "2n-aws-50ge1p1ena-dpdk"}, {"testbed": "2n-aws", "nic": "50ge1p1ena", "driver": "dpdk"}),
        ({"phy": "2n-icx-100ge2p1cx6dx-rdma-core"}, {"nic": "100ge2p1cx6dx", "driver": "rdma-core"}),
    ],
)
def test_each_kind_of_series_becomes_filters(changes, expected):
    (series,) = read_permalink(fragment(store_sel=[IP4 | changes]), states.TrendingState).store_sel
    filters = series_filters(series)
    assert {key: filters.get(key) for key in expected} == expected


def test_a_telemetry_panel_becomes_a_button(client):
    snapshot = client.application.extensions["site"].snapshot()

    def button_keys(**changes):
        with client.application.test_request_context():
            (remark,) = follow(snapshot, "/trending", fragment(**WITH_TELEMETRY | changes)).remarks
        _, button = remark.children
        return dict(parse_qsl(urlsplit(button.href).query))

    keys = button_keys()
    assert keys["counter"] == "vpp.runtime.clocks"
    assert keys[f"{LABEL_PREFIX}node_name"] == "ip4-lookup,ip4-rewrite"
    assert f"{LABEL_PREFIX}hostname" not in keys
    assert button_keys(**{"ignore-host": [[None]]})[f"{LABEL_PREFIX}hostname"] == "retired-sut1"


def test_a_link_to_a_retired_testbed_names_each_series(client):
    """As in CSIT-Dash's own links, each series has an `id`, which is ignored."""
    retired = IP4 | {"id": "anything", "rls": "rls2001", "dutver": "20.01-release", "phy": "2n-old-10ge2p1x710-dpdk"}
    series = [retired | {"testtype": "ndr"}, retired | {"area": "hoststack", "test": "eth-ip4tcp", "testtype": "bps"}]
    view = open_link(client, "/report/", fragment(store_sel=series, norm=[]))
    assert view.status == 404
    for test in ("ethip4-ip4base", "eth-ip4tcp"):
        assert f"{test} · 2n-old · 10ge2p1x710 · dpdk · 64b · 1c" in text_of(view.content)


def test_real_links_name_what_the_demo_lacks(client, shared):
    snapshot = client.application.extensions["site"].snapshot()
    for line in (shared / "data/csit-permalinks.txt").read_text().split()[::4]:
        address = urlsplit(line)
        state = {key: ast.literal_eval(value) for key, value in parse_qsl(unpacked(address.fragment))}
        with pytest.raises(NotFoundError) as lacking:
            follow(snapshot, present_path(address.path.rstrip("/")), address.fragment)
        for series in state.get("store_sel", []):
            assert f"{series['test']} · {series['phy'].split('-')[0]}" in text_of(lacking.value.advice)


def unpacked(permalink):
    return zlib.decompress(base64.urlsafe_b64decode(permalink + "==")).decode()


@pytest.mark.parametrize(
    ("permalink", "cause"),
    [
        (fragment(store_sel=[IP4])[:-9], "cut short|damaged"),
        ("eN" + "A" * 100_000, "over 100,000 characters"),
        (packed("norm=" + "+" * 5_000_000), "unpacks to over"),
        (fragment(norm="[" * 100_000), "nested over 8"),
        (fragment(norm="len('x')"), "not plain data"),
        (fragment(norm="['a'] * 9"), "not plain data"),
        (fragment(norm="['a' 'b'"), "whole value"),
        (packed("a=1&" * 99), "over 20 keys"),
        (fragment(store_sel=[IP4] * 201), "length <= 200"),
        (fragment(store_sel=[IP4 | {"test": " "}]), "test"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_link_is_refused_with_its_cause(permalink, cause):
    with pytest.raises(UsageError, match=cause):
        read_permalink(permalink, states.TrendingState)


def test_a_link_survives_mail():
    link = fragment(store_sel=[IP4])
    assert read_permalink(f"{link[:40]}%0A%20{link[40:]}==).", states.TrendingState) == read_permalink(
        link, states.TrendingState
    )


def test_literals_read_as_python_reads_them():
    random = Random(8)

    def text():
        return "".join(
            random.choices("ax0'\"\\\n\t\0[]{},: é測\x80\u2028😀\U000e0001\U0010ffff", k=random.randrange(6))
        )

    def value(depth):
        makers = [text, text, lambda: random.choice([True, False, None])]
        size = range(random.randrange(4))
        nested = [lambda: [value(depth - 1) for _ in size], lambda: {text(): value(depth - 1) for _ in size}]
        return random.choice(makers + nested * 2 if depth else makers)()

    for _ in range(2000):
        data = value(4)
        assert parse_literal(repr(data)) == data
    assert parse_literal("{0: ('a',), 1: (-1.5, )}") == {"0": ["a"], "1": ["-1.5"]}


def test_a_mangled_link_is_followed_or_refused(client):
    snapshot, random = client.application.extensions["site"].snapshot(), Random(8)
    seeds = [
        ("/trending", WITH_TELEMETRY),
        ("/releases", {"store_sel": [IP4 | RELEASE]}),
        ("/comparisons", {"selected": sides("core", "2C")}),
        ("/coverage", {"selection": AREA}),
        ("/search", {"selection": QUERY}),
    ]
    pieces = [*"[](){},:'\"\\-. \0é", "", "None", "True", "[]", "''", "1e9", "\\ud800", "\\N{X}", "9" * 5000]
    outcomes = set()
    for _ in range(1000):
        path, state = random.choice(seeds)
        key = random.choice(list(state))
        text = repr(state[key])
        start = random.randrange(len(text))
        link = fragment(**state | {key: text[:start] + random.choice(pieces) + text[start + random.randrange(9) :]})
        if random.random() < 0.2:
            link = link[: random.randrange(len(link))] + random.choice(pieces) + link[random.randrange(len(link)) :]
        try:
            outcomes.add(type(follow(snapshot, path, link)).__name__)
        except (UsageError, NotFoundError) as error:
            outcomes.add(type(error).__name__)
    assert outcomes >= {"Destination", "PermalinkError", "NotFoundError"}


@pytest.mark.slow
def test_in_a_browser_under_a_prefix(page, serve_process, demo_lake):
    root = serve_process(demo_lake, env=os.environ | {"SCRIPT_NAME": "/perf"}) + "/perf"
    page.goto(f"{root}/report/#{fragment(store_sel=[GONE | RELEASE])}")
    page.get_by_text(GONE["test"]).wait_for()

    page.goto(f"{root}/releases#{fragment(store_sel=[IP4 | RELEASE])}")  # Only the fragment changes.
    page.get_by_role("heading", name="Release 2606").wait_for()
    assert page.url.startswith(f"{root}/releases?testbed=3n-icx")
    assert "#" not in page.url
    page.go_back()
    page.get_by_text(GONE["test"]).wait_for()

    page.goto(f"{root}/trending/#{fragment(**WITH_TELEMETRY)}")
    page.get_by_role("link", name="vpp.runtime.clocks").click()
    page.get_by_role("heading", name="Telemetry").wait_for()
    lines = page.locator(".legend").first.inner_text()
    assert ("ip4-lookup" in lines, "ip4-rewrite" in lines, "ethernet-input" in lines) == (True, True, False)
