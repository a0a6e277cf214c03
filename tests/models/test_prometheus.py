"""What is stored of Prometheus text."""

import json
from datetime import UTC, datetime

import pytest

from benchlake.models import telemetry
from tests.raw_files import samples_of

RESULT_TIME = datetime.fromtimestamp(9, UTC)


def decoded(text):
    """Each sample as (name, labels, value, milliseconds), and the number of damaged lines."""
    samples = samples_of([telemetry.unpack([text], RESULT_TIME)])
    names = [samples.metrics[code] for code in samples.metric]
    labels = [json.loads(samples.label_sets[code][-1] or "{}") for code in samples.label_set]
    return list(zip(names, labels, samples.value, samples.time, strict=True)), samples.bad_lines.item()


@pytest.mark.parametrize(
    ("text", "sample"),
    [
        ("# TYPE hits counter\nhits 3", ("hits", {}, 3, 9000)),
        ("queue.depth 7 1700000000123", ("queue.depth", {}, 7, 1700000000123)),
        ("up{zone='a'}\t1", ("up", {"zone": "a"}, 1, 9000)),
        ('up{service.name="a"} 1', ("up", {"service.name": "a"}, 1, 9000)),
        ('wait_bucket{le="1"} 4 # {trace_id="a"} 0.5 1700000000.1', ("wait_bucket", {"le": "1"}, 4, 9000)),
        ('hits_total 4 # {trace_id="a"} 17', ("hits_total", {}, 4, 9000)),
        ('{"http.hits"} 2 5000', ("http.hits", {}, 2, 5000)),
        (r'{"http.hits", "url.path"="/a \"b\\\n}"} 2', ("http.hits", {"url.path": '/a "b\\\n}'}, 2, 9000)),
    ],
)
def test_a_sample_is_stored_as_it_was_printed(text, sample):
    assert decoded(text) == ([sample], 0)


@pytest.mark.parametrize(
    "line",
    [
        "up 1 2 3",
        "up{a=b} 1",
        "up one",
        'up 1 1700000000 # {trace_id="a"} 1',
        'up 1 # {trace_id="a',
        '{a="b"} 1',
        "{} 1",
        '{"two words"} 1',
        '{"up", "a=b"="c"} 1',
        '{"up", ="c"} 1',
        '{"up", "down"} 1',
    ],
)
def test_a_damaged_line_is_counted_and_costs_no_other(line):
    assert decoded(f"{line}\nok 1") == ([("ok", {}, 1, 9000)], 1)
