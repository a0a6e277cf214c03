import pytest

from benchlake.etl.storage import open_storage
from benchlake.models.errors import StorageError
from tests.s3_proxy import s3_proxy


def test_aws_region_is_signed_for_and_a_wrong_one_is_explained(monkeypatch):
    with s3_proxy("http://127.0.0.1") as proxy:
        proxy.fault = lambda request: 301
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        monkeypatch.setenv("AWS_REGION", "eu-west-1")
        with pytest.raises(StorageError, match="another region; name it in AWS_REGION"):
            open_storage("s3://bench/lake").read("a")
    assert "/eu-west-1/s3/" in proxy.signatures[0]
