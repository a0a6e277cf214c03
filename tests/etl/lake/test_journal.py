import time

from benchlake.etl.lake.journal import Journal, JournalCache
from benchlake.etl.lake.lake import LakeStore
from tests.s3_proxy import s3_proxy

NUMBERS = Journal("numbers", int)


def test_the_cache_spares_s3_follows_other_writers_and_outlasts_a_failure(bucket, s3_endpoint, monkeypatch):
    with s3_proxy(s3_endpoint) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        lake = LakeStore(f"s3://{bucket}/lake")
        NUMBERS.append(lake, [1])
        patient, eager = JournalCache(lake, interval=3600), JournalCache(lake, interval=0)
        first = patient.read(NUMBERS)
        proxy.requests.clear()
        assert patient.read(NUMBERS) is first
        assert proxy.requests == []

        assert eager.read(NUMBERS) == [1]
        NUMBERS.append(lake, [2])
        deadline = time.monotonic() + 20
        while eager.read(NUMBERS) != [1, 2]:
            assert time.monotonic() < deadline
            time.sleep(0.02)

        proxy.fault = lambda request: 403
        eager.refresh()
        patient.refresh()
        assert (patient.read(NUMBERS), bool(patient.error)) == ([1], True)
        proxy.fault = lambda request: None
        patient.refresh()
        assert (patient.read(NUMBERS), patient.error) == ([1, 2], None)


def test_a_file_without_its_last_line_end_is_appended_to(tmp_path):
    lake = LakeStore(str(tmp_path))
    lake.storage.write(NUMBERS.key, b"1\n2", None)
    NUMBERS.append(lake, [3])
    assert NUMBERS.read(lake) == [1, 2, 3]
