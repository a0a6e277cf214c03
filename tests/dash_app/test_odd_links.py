"""No address gives a server error. Keys are learnt from the pages themselves, so a new page needs no entry here."""

import re
from collections import defaultdict
from contextlib import closing, contextmanager
from pathlib import Path
from random import Random
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import pytest

from benchlake.dash_app import pages
from benchlake.dash_app.app import create_app
from benchlake.dash_app.request import Request
from benchlake.dash_app.suggestions import suggest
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
KEY_IN_SOURCE = re.compile(
    r'(?:request\.(?:get|get_all|choice)\(|(?:segmented|tabs|toggle|is_on)\(request, )"([\w.]+)"'
)


def links_in(text):
    return [urlsplit(href) for href in re.findall(r'"href":"(/[^"]*)"', text)]


def keys_named_by(page):
    """The keys that the modules of the page's package read, themselves or through the kit."""
    name = Path(pages.__file__).parent / page.module.partition(".")[0]
    files = sorted(name.rglob("*.py")) if name.is_dir() else [name.with_suffix(".py")]
    sources = "".join(path.read_text() for path in files)
    return set(KEY_IN_SOURCE.findall(sources))


def status_of(client, address):
    """The dashboard answers its own faults with 503, so that counts as an error too."""
    with closing(client.get(address, follow_redirects=True)) as response:
        response.get_data()
        return response.status_code


@contextmanager
def recording_keys(keys):
    """Add to `keys` each one that a request is asked for meanwhile. Some are constants, which no source shows."""

    def recorded(method):
        return lambda request, key, *more: keys.add(key) or method(request, key, *more)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Request, "get", recorded(Request.get))
        patch.setattr(Request, "get_all", recorded(Request.get_all))
        yield


@pytest.fixture(scope="module")
def survey(demo_lake):
    """By rule, the links that the demo's pages have, and the keys that each page asked for when it was drawn."""
    client = create_app(Settings(lake=str(demo_lake))).test_client()  # a new one, which has cached no view
    links = defaultdict(dict)
    asked = defaultdict(set)
    rules = {page.path: re.compile(re.sub(r"<.+?>", "[^/]+", page.path)) for page in pages.PAGES}
    for page in sorted(pages.PAGES, key=lambda page: not page.in_navigation):
        start = next(iter(links[page.path].values()), urlsplit(page.path))
        with recording_keys(asked[page.path]):
            text = client.get(page.path if page.in_navigation else start.geturl()).text
        for href in links_in(text):
            for rule in (rule for rule, pattern in rules.items() if pattern.fullmatch(href.path)):
                links[rule].setdefault(tuple(key for key, _ in parse_qsl(href.query)), href)
    return {rule: list(by_keys.values()) for rule, by_keys in links.items()}, asked


@pytest.fixture(scope="module")
def known_links(survey):
    """On any lake but the demo's, they are stale."""
    return survey[0]


@pytest.fixture(scope="module")
def page_keys(survey):
    """By rule, the keys of a page's own."""
    return {page.path: sorted((keys_named_by(page) | survey[1][page.path]) - {*COMMON_KEYS}) for page in pages.PAGES}


def test_links_and_keys_are_found_for_every_page_that_has_them(survey):
    links, asked = survey
    assert [page.path for page in pages.PAGES if "<" in page.path and not links[page.path]] == []
    # Keys with a dot belong to a table of the kit, so a page's source need not name them.
    reading = [page for page in pages.PAGES if {key for key in asked[page.path] if "." not in key} - {*COMMON_KEYS}]
    assert len(reading) > len(pages.PAGES) / 2
    assert [page.path for page in reading if not keys_named_by(page)] == []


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
@pytest.mark.slow
def test_no_page_fails(visitor, known_links, page_keys, page):
    (client, tries), random = visitor, Random(page.path)
    bare = re.sub(r"<.+?>", lambda _: quote(random.choice(ODD)), page.path)
    starts, addresses = [urlsplit(bare), *known_links[page.path]], [bare]
    for start in random.choices(starts, k=tries):
        addresses.append(spoilt(random, unquote(start.path), parse_qsl(start.query), page_keys[page.path]))
    addresses.append(starts[-1].geturl())
    assert [address for address in addresses if status_of(client, address) not in (200, 400, 404)] == []


@pytest.mark.parametrize("page", pages.PAGES, ids=lambda page: page.path)
@pytest.mark.slow
def test_no_page_fails_on_any_key_of_its_own(client, known_links, page_keys, page):
    """Each key gets one odd value, in a link that has the key if there is one, since only some views read it."""
    random = Random(page.path)
    starts = known_links[page.path] or [urlsplit(page.path)]
    addresses = []
    for key in page_keys[page.path]:
        start = next((each for each in starts if key in dict(parse_qsl(each.query))), starts[0])
        pairs = [pair for pair in parse_qsl(start.query) if pair[0] != key]
        addresses.append(f"{start.path}?{urlencode([*pairs, (key, random.choice(ODD))])}")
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
    request = client.application.extensions["site"].request("/search", ())
    assert all(any(suggest(request, text)) for text in ODD)  # Each gets lines or a message.
    assert [path for path in ("/metrics", "/healthz", "/api") if status_of(client, path) != 200] == []
