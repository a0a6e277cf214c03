"""A report is made to be published: it has an alert's present note, and names nobody."""

from benchlake.etl.triage import decisions, lab_notes
from benchlake.etl.triage.triaged_alerts import load_triaged_alerts
from tests.dash_app.test_report import files_of
from tests.etl.workflows.notify.test_notify import Lab


def test_owners_authors_and_withdrawn_notes_are_left_out(tmp_path):
    lab = Lab(tmp_path).run(*range(1, 20))
    for release, day in (("2606", 0), ("2610", 30)):
        lab.raw.add(1, "a", job=f"csit-vpp-perf-report-iterative-{release}-3n-icx", day=day)
    lab.run()
    ids = lab.snapshot.alerts["id"].to_list()
    for note in ("Private: a customer's name", "The new checksum costs this"):
        decisions.triage(
            lab.lake, load_triaged_alerts(lab.lake, lab.snapshot), "Private author", ids, owner="Private", note=note
        )
    lab_notes.add_note(lab.lake, lab.snapshot, "Private writer", "New cables", "2026-01-06", None)
    for trends in (True, False):
        files = {name: data for name, data in files_of(lab.path, trends=trends).items() if "assets/" not in name}
        assert [name for name, data in files.items() if b"Private" in data] == []
        assert any(b"The new checksum costs this" in data for name, data in files.items() if "alert" in name)
