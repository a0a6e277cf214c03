import email
import email.policy
import json
import shutil
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest
from aiosmtpd.controller import Controller

from benchlake.etl.analysis.loading import load_snapshot
from benchlake.etl.lake.lake import LakeStore
from benchlake.etl.triage.splitting import split
from benchlake.etl.triage.triaged_alerts import load_triaged_alerts
from benchlake.etl.workflows.notify.announce import Announcer
from benchlake.etl.workflows.notify.digest import Digest, DigestItem, DigestSection, LatestRun
from benchlake.etl.workflows.notify.targets import DeliveryError, NotifyTarget
from benchlake.models.errors import BenchlakeError, UsageError
from benchlake.models.selection import Selection
from tests.raw_files import DAILY, DAY_ZERO, RawFiles, mrr

# Apprise's e-mail plugin imports it.
pytestmark = pytest.mark.filterwarnings("ignore:'imghdr' is deprecated:DeprecationWarning")

ODD = "<b>x</b> & <!channel> @here\r\nBcc: a@example.org"
ODD_DIGEST = Digest(
    "benchlake: test",
    [LatestRun(ODD, ODD, ODD, ODD, 1, 0)],
    [DigestSection("Failures", [DigestItem(ODD, [ODD])])],
    None,
)


@pytest.fixture(autouse=True)
def _loopback_only(monkeypatch):
    resolve = socket.getaddrinfo

    def checked(host, *arguments, **options):
        assert host == "127.0.0.1"
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", checked)
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def hook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if server.status == 200:
                server.got.append(body | {"path": self.path})
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(b"ok")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.got, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


class Lab:
    """Three tests that are 20% slower from build 16 on."""

    def __init__(self, folder, days_apart=1):
        self.raw, self.path, self.days_apart = RawFiles(folder / "raw"), folder / "lake", days_apart
        self.lake, self.job = LakeStore(str(self.path)), DAILY.replace("daily", "weekly") if days_apart == 7 else DAILY

    def run(self, *builds):
        for build in builds:
            for number, name in enumerate("abc"):
                value = (8e6 if build >= 16 else 1e7) * (1 + (build * 7 + number * 3) % 5 / 1000)
                self.raw.add(build, name, job=self.job, day=build * self.days_apart, result=mrr(value))
        self.snapshot = self.raw.ingest(self.path)
        return self

    def announcer(self, day, **options):
        return Announcer(self.lake, self.snapshot, Selection(), DAY_ZERO + timedelta(days=day, hours=6), **options)

    def notify(self, url, day, **options):
        digest = self.announcer(day, **options).announce(NotifyTarget(url))
        return digest and digest.subject.removeprefix("benchlake: ")


@pytest.fixture(scope="module")
def _regressed(tmp_path_factory):
    return Lab(tmp_path_factory.mktemp("lab")).run(*range(1, 19))


@pytest.fixture
def lab(_regressed, tmp_path):
    shutil.copytree(_regressed.path.parent, tmp_path, dirs_exist_ok=True)
    lab = Lab(tmp_path)
    lab.snapshot = load_snapshot(lab.lake)
    return lab


def test_a_warning_and_then_one_announcement(tmp_path, hook):
    lab = Lab(tmp_path).run(*range(1, 17))
    assert [lab.notify(hook.url, 16) for _ in range(2)] == ["1 unconfirmed regression", None]
    assert [lab.run(17, 18).notify(hook.url, 18), lab.run(19).notify(hook.url, 19)] == ["1 new regression", None]
    assert len(hook.got) == 2
    assert lab.notify(f"{hook.url}/other", 19) == "1 new regression"
    assert lab.notify(hook.url, 19, nightly=True, site="https://bench.example.org/") == "nothing new"
    assert f"https://bench.example.org/alerts/{lab.snapshot.alerts['id'][0]}" in hook.got[-1]["message"]


def test_an_alert_that_merged_into_another_is_not_news(lab, hook):
    assert lab.notify(hook.url, 18)
    heir = {"aliases": pl.concat_list("id"), "id": pl.lit("r000000")}
    alerts, changes = lab.snapshot.alerts.with_columns(**heir), lab.snapshot.changes.with_columns(alert=heir["id"])
    lab.snapshot = replace(lab.snapshot, alerts=alerts, changes=changes)
    assert (lab.notify(hook.url, 18), lab.notify(f"{hook.url}/other", 18)) == (None, "1 new regression")


def test_a_part_that_was_split_off_an_announced_alert_is_not_news(lab, hook):
    assert lab.notify(hook.url, 18) == "1 new regression"
    one_test = Selection.parse([("test", "ethip4-a")])
    split(
        lab.lake,
        lab.snapshot,
        load_triaged_alerts(lab.lake, lab.snapshot),
        "one",
        lab.snapshot.alerts["id"][0],
        one_test,
    )
    assert (lab.notify(hook.url, 18), lab.notify(f"{hook.url}/other", 18)) == (None, "2 new regressions")


def test_a_claim_whose_answer_was_lost_is_still_sent(lab, hook, monkeypatch):
    update = lab.lake.storage.update

    def update_and_retry(key, change):
        update(key, change)
        update(key, change)

    monkeypatch.setattr(lab.lake.storage, "update", update_and_retry)
    assert [lab.notify(hook.url, 18), lab.notify(hook.url, 19)] == ["1 new regression", None]


def test_overlapping_runs_announce_once(lab, hook):
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda pair: pair[0].announce(pair[1]), [(lab.announcer(18), NotifyTarget(hook.url)) for _ in "1234"]
            )
        )
    assert len(hook.got) == 1


def test_a_failed_delivery_is_owed_however_old_and_keeps_its_secrets(lab, hook):
    url, hook.status = hook.url.replace("//", "//user:hunter2@") + "/s3cr3t?key=t0ken", 500
    with pytest.raises(DeliveryError, match="500") as raised:
        lab.notify(url, 18)
    hook.status = 200
    assert lab.notify(url, 60).startswith("1 new regression")
    assert lab.notify(url.replace("hunter2", "changed"), 18) is None
    assert hook.got[0]["path"] == "/s3cr3t?key=t0ken"
    kept = str(raised.value) + (lab.path / "records/deliveries.jsonl").read_text()
    assert not any(secret in kept for secret in ("hunter2", "s3cr3t", "t0ken"))


def test_a_killed_run_is_made_good(lab, hook):
    dying = NotifyTarget(hook.url)
    dying.send = sys.exit
    with pytest.raises(SystemExit):
        lab.announcer(18).announce(dying)
    assert (lab.notify(hook.url, 18), lab.notify(hook.url, 18.1)) == (None, "1 new regression")


def test_old_alerts_are_not_announced(lab, hook, tmp_path):
    assert lab.notify(hook.url, 60) is None
    backfilled = Lab(tmp_path / "other").run(29, 30)
    assert backfilled.notify(hook.url, 30) is None
    assert backfilled.run(*range(1, 29), 31).notify(hook.url, 31) is None
    assert backfilled.run(32).notify(hook.url, 32) is None
    assert backfilled.snapshot.alerts["confirmed"].to_list() == [True]


def test_a_weekly_alert_is_announced_weeks_after_it_began(tmp_path, hook):
    assert Lab(tmp_path, days_apart=7).run(*range(1, 19)).notify(hook.url, 18 * 7) == "1 new regression"


def test_an_alert_that_took_many_runs_to_confirm_is_announced(lab, hook):
    lab.run(*range(19, 28))
    lab.snapshot = replace(lab.snapshot, alerts=lab.snapshot.alerts.clear())
    assert lab.notify(hook.url, 27) is None
    assert lab.run(28).notify(hook.url, 28) == "1 new regression"


def test_mail_has_the_runs_and_keeps_text_as_text(lab):
    mails = []

    class Inbox:
        async def handle_DATA(self, _server, _session, envelope):  # noqa: N802
            mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"mailto://127.0.0.1:{port}?from=lab@example.org&to=perf@example.org"
    server = Controller(Inbox(), hostname="127.0.0.1", port=port, server_hostname="localhost")
    server.start()
    try:
        lab.notify(url, 18)
        NotifyTarget(url).send(ODD_DIGEST)
    finally:
        server.stop()
    assert mails[0]["Subject"] == "benchlake: 1 new regression"
    for form in ("plain", "html"):
        text = mails[0].get_body([form]).get_content()
        assert text.index(DAILY) < text.index("Regression of -20")
    assert "<b>x" not in (html := mails[1].get_body(["html"]).get_content())
    assert "&lt;b&gt;x" in html


@pytest.mark.parametrize("options", ["", "?blocks=yes", "?format=markdown"])
def test_slack_keeps_text_as_text(hook, monkeypatch, options):
    target = NotifyTarget(f"slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ{options}")
    monkeypatch.setattr(type(target._service), "webhook_url", hook.url)
    target.send(ODD_DIGEST)
    sent = json.dumps(hook.got)
    assert "&lt;b&gt;x&lt;/b&gt; &amp; &lt;!channel&gt;" in sent
    assert not any(markup in sent for markup in ("<", "@here", '"mrkdwn": true', '"type": "mrkdwn"'))


def test_a_wrong_target_or_a_missing_library_is_explained(monkeypatch):
    with pytest.raises(UsageError, match="target 1 is not") as raised:
        NotifyTarget("slak://s3cr3t")
    assert "s3cr3t" not in str(raised.value)
    monkeypatch.setitem(sys.modules, "apprise", None)
    with pytest.raises(BenchlakeError, match=r"benchlake\[notify\]"):
        NotifyTarget("json://127.0.0.1")


def test_the_command(lab, hook, benchlake):
    def notify(*options):
        return benchlake("notify", "--lake", lab.path, "--nightly", *options, env={"BENCHLAKE_NOTIFY": hook.url})

    assert f"{DAILY}: build 18" in notify("--dry-run").stdout
    assert not hook.got
    assert not (lab.path / "records/deliveries.jsonl").exists()
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        done = notify("--to", f"json://127.0.0.1:{refusing.getsockname()[1]}/s3cr3t", "--to", hook.url)
    assert (done.returncode, len(hook.got)) == (1, 1)
    # Apprise's own warning names the host, so this shows that pieces of the URL are masked.
    assert "notification to ***" in done.stderr
    assert "s3cr3t" not in done.stderr
