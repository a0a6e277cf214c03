"""Triage in a browser, on a lake whose S3 goes down and comes back."""

import pytest
from playwright.sync_api import expect

from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.triage.records import TRIAGE
from tests.dash_app.alert_lab import fields_of, make_lab, triaged_alerts_of
from tests.dash_app.driving import reload, type_in, visit
from tests.s3_proxy import s3_proxy


@pytest.mark.slow
def test_what_was_typed_during_an_outage_is_saved_after_it(
    page, serve_lake, s3_endpoint, bucket, tmp_path, monkeypatch
):
    lake = make_lab(tmp_path, f"s3://{bucket}/lake")
    alert_id = triaged_alerts_of(lake).alerts["id"][0]
    with s3_proxy(s3_endpoint) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
        visit(page, f"{serve_lake(lake)}/alerts/{alert_id}")
        proxy.fault = lambda request: 503
        type_in(page.get_by_label("Owner"), "al")
        page.get_by_role("button", name="Acknowledge").click()
        expect(page.locator(".form-error")).to_contain_text(bucket, timeout=20_000)
        expect(page.locator(".form-error")).to_contain_text("try again")
        assert page.get_by_label("Owner").input_value() == "al"

        proxy.fault = lambda request: None
        assert TRIAGE.read(LakeStore(lake)) == []
        page.get_by_role("button", name="Acknowledge").click()
        page.get_by_label("History", exact=True).wait_for()
        reload(page)
        assert page.get_by_label("Owner").input_value() == "al"
        assert fields_of(lake, alert_id) == ("acknowledged", "al", None, None)
        assert len(TRIAGE.read(LakeStore(lake))) == 1
