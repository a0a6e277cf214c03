"""Whatever a query says, the API answers it or calls it a bad request."""

import random

from benchlake.dash_app.app import create_app
from benchlake.etl.queries.table import QUERIES
from benchlake.etl.queries.table.options import options_of
from benchlake.models.selection import FILTER_KEYS
from benchlake.models.settings import Settings
from tests.raw_files import RawFiles

ODD = ["", ",", "*", "(", "\\", "\0", "İ", "-", "nan", "1e999", "²", "9" * 30, "9999-12-31", "99999w", "1", "2", "on"]


def test_odd_queries(tmp_path):
    raw = RawFiles(tmp_path / "raw")
    for build in (1, 2):
        raw.add(build)
    raw.ingest(tmp_path / "lake")
    client, rng = create_app(Settings(lake=str(tmp_path / "lake"))).test_client(), random.Random(1)
    for endpoint in QUERIES.values():
        own = ["since", "until", "limit", "cursor", *(option.url_key for option in options_of(endpoint.options))]
        statuses = set()
        for _ in range(8 * len(own)):
            key, value = rng.choice(rng.choice([FILTER_KEYS, own])), rng.choice(ODD)
            query = {key: f"{rng.choice(FILTER_KEYS)}={value}" if key in ("ref", "cmp") else value}
            statuses.add(client.get(f"/api/v1/{endpoint.name}", query_string=query).status_code)
        assert statuses - {409} == {200, 400}, endpoint.name
