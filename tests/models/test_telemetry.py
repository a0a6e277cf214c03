"""The array decoder against one that reads a line at a time."""

import json
import re

from hypothesis import given
from hypothesis import strategies as st

from benchlake.models.csit.telemetry_labels import LABELS
from benchlake.models.telemetry import unpack
from tests.raw_files import compressed, sample, samples_of

LINE = re.compile(r"([\w.]+)\{(.*)\} ([-+.e\d]+) (\d+)")
labels = st.dictionaries(st.sampled_from([*LABELS, "extra", "zone"]), st.text('ab0 ,={}/"é-', max_size=8), max_size=5)
numbers = st.floats(allow_nan=False, allow_infinity=False)
good = st.builds(lambda v, m, named: sample(v, m, **named), numbers, st.sampled_from(["a", "vpp.b_c"]), labels)
bad = st.sampled_from(["", "not a sample", "a{x='1'} 1", "a{x='1'} one 1", "a{x='1' 1 1", "{x='1'} 1 1", " "])


def read_plainly(owner, line):
    metric, text, value, time = LINE.fullmatch(line).groups()
    named = dict(re.findall(r"(\w+)='([^']*)'", text))
    return owner, metric, [named.pop(name, None) for name in LABELS], named, float(value), int(time)


@given(st.lists(st.tuples(st.lists(good | bad, max_size=8), st.booleans()), min_size=1, max_size=4))
def test_decoding_agrees_with_a_plain_reader(results):
    found = samples_of([unpack([compressed(lines)] if is_packed else lines) for lines, is_packed in results])
    label_sets = [found.label_sets[code] for code in found.label_set]
    rows = [
        (owner, found.metrics[metric], list(named[:-1]), json.loads(named[-1] or "{}"), value, time)
        for owner, metric, named, value, time in zip(
            found.owner, found.metric, label_sets, found.value, found.time, strict=True
        )
    ]
    texts = [lines for lines, _ in results]
    assert rows == [read_plainly(at, line) for at, lines in enumerate(texts) for line in lines if LINE.fullmatch(line)]
    assert found.bad_lines.tolist() == [sum(bool(line) and not LINE.fullmatch(line) for line in own) for own in texts]
