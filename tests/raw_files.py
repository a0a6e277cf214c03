"""Made-up CSIT result files in the key layout, and a quick way to ingest them.

raw = RawFiles(tmp_path / "raw")
raw.add(build=7, name="l2bdbase", result=mrr(5e6))
snapshot = raw.ingest(tmp_path / "lake")
"""

import base64
import gzip
import json
import zlib
from datetime import UTC, datetime, timedelta

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.ingest import pipeline
from benchlake.etl.ingest.context.options import IngestOptions
from benchlake.etl.ingest.discovery.sources import Source
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.storage import Access, open_storage
from benchlake.etl.workers.executors import Executor
from benchlake.models.settings import Settings
from benchlake.models.telemetry import TextBatch
from tests.etl.formats import documents

DAILY = "csit-vpp-perf-mrr-daily-master-3n-icx"
PER_PATCH = "vpp-csit-verify-perf-master-ubuntu2404-x86_64-3n-icx"
DAY_ZERO = datetime(2026, 1, 1, 12, tzinfo=UTC)


def id_of(name="ip4base", test_type="mrr", area="ip4", cores="1c"):
    return f"tests.vpp.perf.{area}.100ge2p1e810cq-ethip4-{name}-{test_type}.64b-{cores}-ethip4-{name}-{test_type}"


def mrr(value):
    return documents.mrr(avg=value, values=[value], stdev=0.0)


def sample(value, metric="vpp.runtime.clocks", **labels):
    """One line of telemetry."""
    pairs = ",".join(f"{name}='{text}'" for name, text in labels.items())
    return f"{metric}{{{pairs}}} {value} 1767268800000"


def compressed(lines):
    return base64.b64encode(zlib.compress("\n".join(lines).encode())).decode()


def samples_of(texts):
    """The samples of some results' unpacked telemetry."""
    batch = TextBatch()
    for text in texts:
        batch.add(text)
    return batch.decode()


def ingest(lake, *sources, now=None, **options):
    """Ingest in this process, and return the report. `options` are those of `IngestOptions`."""
    opened = [Source(str(source), Access()) for source in sources]
    return pipeline.ingest(LakeStore(str(lake)), opened, Settings(), Executor(), IngestOptions(**options), now=now)


class RawFiles:
    """Result files under a folder or an S3 prefix."""

    def __init__(self, url):
        self.storage = open_storage(str(url))
        self.url = self.storage.url

    def add(self, build=1, name="ip4base", *, job=DAILY, day=None, tree="", **fields):
        """Write one result, and return its URL.

        It starts `day` days after DAY_ZERO; by default its build's number. `tree` is a per-patch folder such as
        `csit_parent/0`. `fields` replace those of the document.
        """
        start = DAY_ZERO + timedelta(days=int(build) if day is None else day)
        defaults = {"test_id": id_of(name), "start_time": start.isoformat(), "telemetry": []}
        document = documents.document(**defaults | fields)
        key = "/".join(filter(None, (job, str(build), tree, *document["test_id"].split("."))))
        return self.put(f"{key}.info.json.gz", gzip.compress(json.dumps(document).encode(), mtime=0))

    def put(self, key, data):
        self.storage.update(key, lambda _: data)
        return self.storage.url_of(key)

    def ingest(self, lake):
        """Ingest everything, which must succeed, and return the snapshot."""
        report = ingest(lake, self.url)
        assert report.status == "ok", report
        return load_snapshot(LakeStore(str(lake)))
