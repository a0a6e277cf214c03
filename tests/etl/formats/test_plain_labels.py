"""The keys with which a plain file says what other tools' files say in ways of their own."""

import json

from benchlake.etl.formats import read_records
from benchlake.models.records import Origin
from tests.plain_files import entry


def test_a_suite_and_a_commit_s_subject_are_no_part_of_the_name():
    subject = "Tidy up for ann@example.org\n\nThe body"
    document = {"benchlake": 1, "time": "2026-03-01", "commit_subject": subject, "results": [entry(name_suite="io")]}
    (result,) = read_records(json.dumps(document).encode(), Origin("out.json", "default"))
    assert (result.test_id, result.dimensions.suite) == ("parse", "io")
    assert result.commit_subject.startswith("Tidy up for")
    assert not any(part in result.commit_subject + result.source for part in ("@", "body"))
