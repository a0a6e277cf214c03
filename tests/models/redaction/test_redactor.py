import json
import string
from base64 import b64encode, encodebytes
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlake.models.errors import StorageError
from benchlake.models.redaction.addresses import without_credentials
from benchlake.models.redaction.redactor import Redactor, redact, redactor_for

CLEAN = "https://git.example.org/team/app.git"
ODD = ["p@ss", "a/b+c=", "a#b", "a?b", "a:b", "12/34", "12#34", "it's", "a,b;c)", "p%40ss", "pä\\ss", "a@b/c", "[a]"]


@pytest.mark.parametrize(
    "userinfo", ["ghp_token", "tok/en+", "token:", ":pw", "me@example.org:pw", *(f"bot:{p}" for p in ODD)]
)
def test_credentials_leave_an_address(userinfo):
    address = CLEAN.replace("//", f"//{userinfo}@")
    assert without_credentials(address) == CLEAN
    masked = CLEAN.replace("//", "//bot:***@" if userinfo.startswith("bot:") else "//***@")
    assert redact(f"cannot clone '{address}': ask me@example.org") == f"cannot clone '{masked}': ask me@example.org"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("s3://AKIA:wJal/K7MD+x@bucket/lake: denied", "s3://***@bucket/lake: denied"),
        ("s3://AKIA:12/K7MD@bucket", "s3://***@bucket"),
        ("http://minio:p@ss@127.0.0.1:9000", "http://minio:***@127.0.0.1:9000"),
        ("http://a:b@[::1]:9000/x", "http://a:***@[::1]:9000/x"),
        ("git+https://a:b@example.org/app@v1", "git+https://a:***@example.org/app@v1"),
        ("redis://a:b@one,redis://c:d@two", "redis://a:***@one,redis://c:***@two"),
        ("ssh://git:pw@example.org/app", "ssh://git:***@example.org/app"),
        ("docker://bot:pw@example.org/app:1.2@sha256:abcdef", "docker://bot:***@example.org/app:1.2@sha256:abcdef"),
        ("open root:p@ss@tcp(db:3306)/x", "open root:***@tcp(db:3306)/x"),
        ("next=https%3A%2F%2Fu%3ASECRET%40h&a=1", "next=https%3A%2F%2Fu%3A***%40h&a=1"),
        ("{'Authorization': 'Bearer SECRET'}", "{'Authorization': 'Bearer ***'}"),
        ("PRIVATE-TOKEN: SECRET", "PRIVATE-TOKEN: ***"),
        ("curl -H X-Api-Key:a1b2c3 host", "curl -H X-Api-Key:*** host"),
        ('{"password": "hunter2", "user": "me"}', '{"password": "***", "user": "me"}'),
        (
            "(https://example.org/a?ref=main&private_token=glpat-1).",
            "(https://example.org/a?ref=main&private_token=***).",
        ),
        ("https://example.org/a?X-Amz-Signature=0a1b2c&b=1", "https://example.org/a?X-Amz-Signature=***&b=1"),
        ("> Authorization: Basic Ym90OnB3cHc=", "> Authorization: Basic ***"),
    ],
)
def test_addresses_in_a_text(text, expected):
    assert redact(text) == str(StorageError(text)) == redact(expected) == expected


@pytest.mark.parametrize(
    "text",
    [
        "ssh://git@example.org:29418/app",
        "git@example.org:team/app.git",
        "https://example.org/@scope/package@1.2",
        "http://localhost:8080/users/me@example.org/inbox",
        "http://web:8080/image@2x.png",
        "s3://bucket/job@2/me@example.org/x",
        "file:///var/jenkins/job@2/me@example.org/x",
        "/var/jenkins/job@2/app",
        "docker://alpine:3.19@sha256:abcdef",
    ],
)
def test_an_at_sign_alone_is_no_secret(text):
    assert redact(text) == without_credentials(text) == text


def test_the_parameters_of_a_benchmarked_address_stay():
    text = "curl http://localhost/get?key=user-1&auth=oauth2&tokens=100000&token=1"
    assert redact(text) == text


@pytest.mark.parametrize("address", ["bot:pw@example.org/app", "token@example.org/app", "a:b c@example.org/app?t=1"])
def test_a_whole_address_needs_no_scheme(address):
    assert without_credentials(address) == "example.org/app"


@given(st.text(string.ascii_letters + string.digits + string.punctuation + " é", min_size=1, max_size=30))
def test_any_password_leaves_a_repository(password):
    document = json.dumps({"repository": CLEAN.replace("//", f"//bot:{password}@"), "value": 1.0})
    assert Redactor().json(document) == json.dumps({"repository": CLEAN, "value": 1.0})


@pytest.mark.parametrize(
    "name", ["GITHUB_TOKEN", "PGPASSWORD", "api_key", "MYSQL_PWD", "NEXUS_PSW", "AWS_SECRET_ACCESS_KEY"]
)
def test_a_secret_variable_is_masked_in_its_usual_spellings(name):
    value = 'first"half/second+half'
    spellings = [value, quote(value, safe=""), json.dumps(value)[1:-1], b64encode(value.encode()).decode(), value[7:]]
    assert redactor_for({name: value}).text(" ".join(spellings)) == "*** *** *** *** ***"


def test_other_variables_stay():
    variables = {
        "PWD": "/home/someone",
        "SSH_AUTH_SOCK": "/run/agent.1",
        "GIT_AUTHOR_EMAIL": "me@example.org",
        "TOKENIZER": "word-piece",
        "CACHE_KEY": "linux-x64",
        "SECRET_ENV": "production",
        "SECRETS_REGION": "us-east-1",
        "AUTH_PROVIDER": "keycloak",
        "LAKE": "abfss://container@account.example.org/x",
        "USE_AUTH": "true",
        "POSTGRES_PASSWORD": "postgres",
        "AWS_SECRET_ACCESS_KEY": "testing",
    }
    text = " ".join(variables.values())
    assert redactor_for(variables).text(text) == text


def test_lines_of_a_key_and_the_password_of_an_address_are_secrets():
    redactor = redactor_for({"DEPLOY_KEY": "line-one\nline-two\n", "DATABASE": "postgres://app:hunter2@db/app"})
    assert redactor.text("line-two, app, hunter2") == "***, app, ***"


def test_json_keeps_its_keys_and_numbers():
    document = '{"123456789012": 123456789012, "message": "pin 123456789012"}'
    assert Redactor(["123456789012"]).json(document) == '{"123456789012": 123456789012, "message": "pin ***"}'


@pytest.mark.parametrize(
    "text",
    [
        "get[url=https://alice@h/x]",
        "abfss://container-with-a-long-name-0a1b@account.example.org/x",
        "unexpected token: fooBar",
        "sh: GITHUB_TOKEN: unbound variable",
        "invalid password: expired.",
        "time_to_first_token: 12.5ms",
        "--- PASS: TestParse/case_12 (0.00s)",
        "BM_Decode/max_token:1024/threads:2",
        "Authorization: Bearer $TOKEN",
        "https%3A%2F%2Fexample.org%2Fme%40example.org",
    ],
)
def test_a_text_without_a_secret_stays(text):
    assert redact(text) == text


@given(st.binary(max_size=90), st.binary(max_size=9), st.integers(12, 200))
def test_base64_is_masked_at_any_place_and_over_lines(before, after, length):
    value = ("Zq8xV3kPw7Lm-" * 16)[:length]
    assert Redactor([value]).text(encodebytes(before + value.encode() + after).decode()) == "***\n"


def test_a_shells_quoting_hides_no_secret():
    assert redactor_for({"MY_TOKEN": "Zq8x'V3kP"}).text(r"+ login 'Zq8x'\''V3kP'") == "+ login '***'"


def test_json_entries_that_are_named_like_secrets_are_masked():
    document = '{"DB_PASSWORD": "%s", "client_secret": "%s", "SECRET_ENV": "production", "eos_token": "end"}'
    assert Redactor().json(document % ("swordfish", "a1b2c3")) == document % ("***", "***")
