"""The dimension that CONTRIBUTING.md adds, tried in each of its roles on results that were stored before."""

import json
import subprocess
import sys

import benchlake
from tests.plain_files import entry
from tests.test_contributing import package_with_additions

QUESTIONS = """
import json
from benchlake import Lake
from benchlake.dash_app.views import Site
from benchlake.etl.queries.facets import facets
from benchlake.models.dimensions import dimensions_of
from benchlake.models.selection import Selection
from benchlake.models.settings import Settings

lake = Lake("lake")
site = Site(Settings(lake="lake"), "127.0.0.1")
snapshot = site.request("/", ()).snapshot
pairs = lake.compare({"protocol": "tcp"}, {"protocol": "udp"})
[dimension] = [each for each in dimensions_of(snapshot.series) if each.key == "protocol"]
picking = [("pick", "protocol")]
pages = dict.fromkeys(["/", "/trending", "/alerts", "/failures", "/jobs", "/search"], []) | {"/comparisons": picking}
answers = {
    "filtered": sorted(lake.measurements(protocol="UDP")["test_id"]),
    "menu": facets(snapshot, Selection())["protocol"],
    "pairs": sorted(zip(pairs["ref_test_id"], pairs["test_id"])),
    "values": sorted(dimension.values(snapshot.series).fill_null("")),
    "statuses": sorted({site.view(path, [*pairs, ("protocol", "tcp")]).status for path, pairs in pages.items()}),
    "offered": "Reference: udp" in str(site.view("/comparisons", picking).content),
}
print(json.dumps(answers))
"""
NAT = "tests.vpp.perf.ip4.2n1l-25ge2p1xxv710-ethip4{0}-nat44ed-mrr.64b-1c-ethip4{0}-nat44ed-mrr"


def test_one_file_and_one_row_make_a_filter_a_menu_and_a_side(tmp_path):
    names = ["echo_tcp", "echo_udp", "upload_tcp", "idle", NAT.format("tcp"), NAT.format("udp")]
    results = [entry(test=name) for name in names]
    benchlake.Lake(tmp_path / "lake").add(results, job="ci", build="1")
    package_with_additions(tmp_path)

    done = subprocess.run([sys.executable, "-c", QUESTIONS], cwd=tmp_path, capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {
        "filtered": ["echo_udp", NAT.format("udp")],
        "menu": [["tcp", 3], ["udp", 2]],
        "pairs": [["echo_tcp", "echo_udp"], [NAT.format("tcp"), NAT.format("udp")]],
        "values": ["", "tcp", "tcp", "tcp", "udp", "udp"],
        "statuses": [200],
        "offered": True,
    }
