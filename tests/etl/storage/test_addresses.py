"""Which host a bucket is on, and addresses with a password in them. Nothing here sends a request."""

import traceback
import uuid
from urllib.parse import urlsplit

import boto3
import pytest
from botocore.config import Config

from benchlake.etl.storage import Access, open_storage, s3_client
from benchlake.models.errors import UsageError

PASSWORD = "hunter2"


@pytest.mark.parametrize(
    ("region", "setting"),
    [
        *((name, None) for name in ("eu-west-1", "cn-north-1", "cn-northwest-1", "us-gov-west-1", "us-iso-east-1")),
        ("eusc-de-east-1", None),
        ("xx-unheard-1", None),
        ("cn-north-1", "AWS_USE_DUALSTACK_ENDPOINT"),
        ("us-gov-west-1", "AWS_USE_FIPS_ENDPOINT"),
    ],
)
def test_a_bucket_is_where_boto3_looks_for_it(monkeypatch, region, setting):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    if setting:
        monkeypatch.setenv(setting, "true")
    bucket = uuid.uuid4().hex
    style = "virtual" if setting == "AWS_USE_FIPS_ENDPOINT" else "path"
    client = boto3.client("s3", region, config=Config(s3={"addressing_style": style}))
    link = urlsplit(client.generate_presigned_url("get_object", {"Bucket": bucket, "Key": "key"}))
    endpoint = s3_client.connect(bucket, Access(region=region)).config["endpoint"]
    assert f"{endpoint}/key" == f"https://{link.netloc}{link.path}"


def assert_refused_in_silence(url, access=None):
    with pytest.raises(UsageError, match=r"give .* s3://|AWS_ACCESS_KEY_ID") as caught:
        open_storage(url, access)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value, limit=0))


@pytest.mark.parametrize("scheme", ["s3", "S3", "s3a", "https", "file"])
@pytest.mark.parametrize("login", ["key:{}", "{}", ":{}", "key:a/{}/b+c", "key:a@{}", "key:{}?#"])
def test_an_address_with_a_password_is_refused(scheme, login):
    assert_refused_in_silence(f"{scheme}://{login.format(PASSWORD)}@bucket/lake")


def test_a_signed_link_is_not_echoed():
    assert_refused_in_silence(f"https://127.0.0.1/bucket/key?X-Amz-Signature={PASSWORD}")


@pytest.mark.parametrize("start", ["http://key:{}", "https://{}", "key:{}", "http://key:a/{}"])
def test_an_endpoint_with_a_password_is_refused(monkeypatch, start):
    endpoint = f"{start.format(PASSWORD)}@127.0.0.1"
    assert_refused_in_silence("s3://bucket", Access(endpoint=endpoint))
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", endpoint)
    assert_refused_in_silence(f"s3://{uuid.uuid4().hex}")


@pytest.mark.parametrize("url", ["s3://bucket/job@2/a:b", "s3://bucket/a:b@c", "s3://tenant:bucket/lake", "/ws/job@2"])
def test_other_addresses_keep_their_at_signs_and_colons(url):
    assert open_storage(url).url == url
