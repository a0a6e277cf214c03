"""No address gives a server error. The keys are learnt from the pages' own links, so a new page needs no entry here."""

import re
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from random import Random
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import pytest

from benchlake.dash_app import pages
from benchlake.dash_app.app import create_app
from benchlake.etl.queries.table import QUERIES
from benchlake.etl.queries.table.options import options_of
from benchlake.models.selection import FILTER_KEYS
from benchlake.models.settings import Settings
from tests.raw_files import RawFiles

ODD = (
    *("", " ", "gone", "0", "-1", "1.5", "nan", "9" * 30, "²", "a,b", ",", "a/b", "a:b", "=", "k=v", "*", "[", "(mrr"),
    *("not", "'\"\\", "<b>&", "{x}", "%", "Ünï 測", "\x00", "\n", "x" * 3000, "0001-01-01", "9999-12-31", "99999w"),
)
COMMON_KEYS = (*FILTER_KEYS, "since", "until", "sort", "q", "page", "download")


def links_in(text):
    return [urlsplit(href) for href in re.findall(r'"href":"(/[^"]*)"', text)]


def keys_read_by(page):
    """Those that its modules name, since a control may build its link in the browser."""
    sources = "".join(path.read_text() for path in sorted(Path(pages.__file__).parent.glob(f"{page.module}*.py")))
    return sorted(set(re.findall(r'request\.(?:get|get_all|choice)\("([\w.]+)"', sources)))


def status_of(client, address):
    """The dashboard answers its own faults with 503, so that counts as an error too."""
    with closing(client.get(address, follow_redirects=True)) as response:
        response.get_data()
        return response.status_code


@pytest.fixture(scope="module")
def known_links(client):
    """By rule, the links that the demo's pages have. On another lake they are stale."""
    found = defaultdict(dict)
    rules = {page.path: re.compile(re.sub(r"<.+?>", "[^/]+", page.path)) for page in pages.PAGES}
    for page in sorted(pages.PAGES, key=lambda page: not page.in_navigation):
        start = next(iter(found[page.path].values()), urlsplit(page.path))
        for href in links_in(client.get(page.path if page.in_navigation else start.geturl()).text):
            for rule in (rule for rule, pattern in rules.items() if pattern.fullmatch(href.path)):
                found[rule].setdefault(tuple(key for key, _ in parse_qsl(href.query)), href)
    return {rule: list(by_keys.values()) for rule, by_keys in found.items()}


@pytest.fixture(scope="module", params=["demo", "one run", "empty"])
def visitor(request, client, tmp_path_factory):
    """A client, and how many spoilt addresses it tries on each page."""
    if request.param == "demo":
        return client, 8
    lake = tmp_path_factory.mktemp("lake")
    if request.param == "one run":
        raw = RawFiles(tmp_path_factory.mktemp("raw"))
        raw.add()
        raw.ingest(lake)
    return create_app(Settings(lake=str(lake))).test_client(), 4


def spoilt(random, path, pairs, own_keys):
    pairs = list(pairs)
    key = random.choice(random.choice([[key for key, _ in pairs], own_keys, COMMON_KEYS]) or COMMON_KEYS)
    typed = dict(pairs).get(key, "mrr")
    value = random.choice([random.choice(ODD), random.choice(ODD), typed[:-1], typed.upper()])
    if random.random() < 0.8:
        pairs = [pair for pair in pairs if pair[0] != key]
    return f"{quote(path)}?{urlencode([*pairs, (key[:-1] if random.random() < 0.1 else key, value)])}"


@pytest.mark.parametrize("page", pages.PAGES, ids=lambda page: page.path)
def test_no_page_fails(visitor, known_links, page):
    (client, tries), random = visitor, Random(page.path)
    bare = re.sub(r"<.+?>", lambda _: quote(random.choice(ODD)), page.path)
    starts, addresses = [urlsplit(bare), *known_links[page.path]], [bare]
    for start in random.choices(starts, k=tries):
        addresses.append(spoilt(random, unquote(start.path), parse_qsl(start.query), keys_read_by(page)))
    addresses.append(starts[-1].geturl())
    assert [address for address in addresses if status_of(client, address) not in (200, 400, 404)] == []


@pytest.mark.parametrize("endpoint", QUERIES.values(), ids=lambda endpoint: endpoint.name)
def test_no_endpoint_fails(visitor, endpoint):
    (client, tries), random = visitor, Random(endpoint.name)
    own_keys = ["limit", "cursor", *(option.url_key for option in options_of(endpoint.options))]
    starts = [[("format", form), ("since", "2d"), ("area", "ip4")] for form in ("json", "csv")]
    path = f"/api/v1/{endpoint.name}"
    addresses = [path, *(spoilt(random, path, start, own_keys) for start in random.choices(starts, k=tries))]
    assert [address for address in addresses if status_of(client, address) not in (200, 400)] == []


def test_no_suggestion_fails(visitor):
    client, _ = visitor
    assert [text for text in ODD if status_of(client, f"/search/suggestions?q={quote(text)}") != 200] == []
    assert [path for path in ("/metrics", "/healthz", "/api") if status_of(client, path) != 200] == []
