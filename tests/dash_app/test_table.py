from urllib.parse import parse_qsl

import polars as pl
import pytest

from benchlake.dash_app.kit import Column, table
from tests.dash_app.page_requests import request_to

FRAME = pl.DataFrame({"name": ["IP4 base", "ip6 base", "ip4 (scale)", None], "size": [10, 9, None, 100]})


def find(node, tag):
    if isinstance(node, dict):
        yield from [node] if node["type"] == tag else []
        for child in node["children"]:
            yield from find(child, tag)


@pytest.mark.parametrize(
    ("query", "shown", "downloaded"),
    [
        ("", ["10", "9"], [10, 9, None, 100]),
        ("t.sort=size", ["9", "10"], [9, 10, 100, None]),
        ("t.sort=-size&t.page=2", ["9", None], [100, 10, 9, None]),
        ("t.q=BASE+ip4", ["10"], [10]),
        ("t.q=(sc&t.page=7", [None], [None]),
        ("t.q=absent", [], []),
    ],
)
def test_the_download_has_every_page_of_what_is_shown(query, shown, downloaded):
    request = request_to(None, "/page", tuple(parse_qsl(query)))
    drawn = table(request, FRAME, [Column("name", "Name"), Column("size", "Size")], name="t", page_size=2)
    assert [cell["children"][0] for cell in find(drawn, "td")][1::2] == shown
    assert request.downloads["t.csv"]()["size"].to_list() == downloaded
