"""What counts as a secret, and how it is taken out of a text.

Credentials in an address are known by their place in it. Any other secret is known by its value.
"""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from os.path import commonprefix
from urllib.parse import quote, unquote

MASK = "***"
# Shorter values are likely to be ordinary words and figures, such as `true` and `testing`, unless they mix the two.
SHORTEST_SECRET = 4
SHORTEST_WORD = 8
SHORTEST_NUMBER = 12
# So much of a secret's end gives it away, even where its start was cut off.
TELLING_END = 12
# `?key=` and `?auth=` also have everyday uses, whose values are shorter than this.
SHORTEST_KEY = 16
# Each known value costs a search of every text.
MOST_ASSIGNMENTS = 50

_SECRET_NAME = re.compile(
    r"TOKEN(?![A-Z])|SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|WEBHOOK|SIGNATURE|(?:API|ACCESS|PRIVATE)KEY|SSHPASS"
    r"|(?<![A-Z])(?:KEY|PASS|PSW|PW|PAT|AUTH|AUTHORIZATION|BEARER|JWT|SIG|COOKIE|CREDS)(?![A-Z])|_PWD|^BENCHLAKE_NOTIFY"
)
_HARMLESS_NAME = re.compile(
    r"_(?:FILE|PATH|DIR|SOCK|NAME|USER|USERNAME|USR|TYPE|METHOD|MODE|KEY_ID)$"
    r"|(?:CACHE|STEP|GROUP|SORT|PARTITION|PROJECT|PUBLIC)_KEY$"
)

_DOMAIN = r"(?:(?:[\w-]{1,63}\.){1,9}[a-z]{2,63}|\d{1,3}(?:\.\d{1,3}){3}|localhost)(?::\d+)?"


def _userinfo_pattern(excluded: str) -> str:
    """What stands between `://` and the host, with its `@`. People do not escape passwords, so those may hold `@/?#`.

    `excluded` are the characters at which the address ends.
    """
    anything = rf"(?:(?!://)[^{excluded}])"
    user = rf"[^{excluded}/:?#\[]{{0,2000}}+"
    return rf"""(?:
        {user} : (?!\d+[/?\#,;)]) (?:                                     # a password, as it is not a port
            {anything}{{0,2000}}? @ (?={_DOMAIN}/) | {anything}{{0,2000}} @ )  # a path may have an @ too
      | [^{excluded}/?\#,]{{1,2000}} @                                    # a token in place of the user
      | (?<!s3://) (?!/|{_DOMAIN}[/?\#]) {user} [:/?\#] {anything}{{1,2000}}? @ (?={_DOMAIN}/)  # no host comes first
      | (?<=s3://) {user} : {anything}{{1,2000}} @                        # a bucket has no port
    )"""


_SSH_USER = r"(?<=ssh://)[\w.-]+@"
_FLAGS = re.VERBOSE | re.IGNORECASE
USERINFO_IN_TEXT = re.compile(r"://(?<=\w://)" + rf"(?!{_SSH_USER})" + _userinfo_pattern(r"\s\x00-\x1f\""), _FLAGS)
_USERINFO = re.compile(_userinfo_pattern(r"\x00"), _FLAGS)
_SCHEME = re.compile(r"\s*(?:[a-z][\w+.:-]*?://)?", re.IGNORECASE)
_SSH_ADDRESS = re.compile(r"(?:[\w+]*ssh://[\w.-]+@[^@]*|[\w.-]+@[\w.-]+:(?!\d+/)[^@]*)")
_SUSPECT_ADDRESS = re.compile(r'://(?:[^\s"@=:]++|:(?!//))*+[@=]')
_ADDRESS_IN_TEXT = re.compile(r"""://[^\s"'<>\\]+""")
_PARAMETER = re.compile(r"(?<=[?&;#])([\w.-]{1,60})=([^&#]*[^&#).,:])")
_ASSIGNMENT = re.compile(r"""\b([A-Z][A-Z0-9_]{1,60})=["']?([^\s"'$`][^\s"'`]{0,4000})""")
_AUTHORIZATION = re.compile(r"(authorization: *(?:bearer|basic|token) +)[\w.~+/=-]{8,}", re.IGNORECASE)
_JSON_STRING = re.compile(r'("repository"\s*:\s*)?("(?:[^"\\]++|\\.)*+")(\s*:)?')


def without_credentials(address: str) -> str:
    """One whole address, such as a repository's, less its user, password and query. An SSH login stays."""
    scheme, _, rest = _split(address)
    return scheme + (rest.partition("?")[0] if scheme or "@" in address else rest)


def _split(address: str) -> tuple[str, str, str]:
    """The scheme with its `://`, the credentials with their `@`, and the rest. The first two may be empty."""
    scheme = found[0] if (found := _SCHEME.match(address)) else ""
    is_harmless = _SSH_ADDRESS.fullmatch(address) or address.startswith(("/", ".", "~", "file:"))
    userinfo = None if is_harmless else _USERINFO.match(address, len(scheme))
    end = userinfo.end() if userinfo else len(scheme)
    return scheme, address[len(scheme) : end], address[end:]


def credentials_in(address: str) -> Iterator[str]:
    """The secrets of one whole address, and the parts of them that a message might show alone."""
    scheme, userinfo, rest = _split(address)
    user, colon, password = userinfo.removesuffix("@").partition(":")
    if colon or scheme:  # otherwise it is a mail address or a login
        # GitHub takes a token as the user, with this fixed password or none.
        secret = user if password in ("", "x-oauth-basic") else password
        yield from (user + colon + password, secret, unquote(secret), *secret.split("/"))
    if scheme:
        yield from (value for name, value in _PARAMETER.findall(rest) if _is_secret_parameter(name, value))


def secret_values(variables: Mapping[str, str]) -> Iterator[str]:
    """The values of the variables that are named like secrets, and the credentials in addresses among the others."""
    for name, value in variables.items():
        # POSTGRES_PASSWORD=postgres hides nothing, and the word has other uses.
        if _is_secret_name(name) and value.upper() not in (*name.upper().split("_"), "TRUE", "FALSE", "NONE"):
            yield from (value.strip(), *map(str.strip, value.splitlines()))
        if "://" in value:
            yield from credentials_in(value)


def assigned_secrets(text: str) -> list[str]:
    """The values of the secret variables that a text spells out as `NAME=value`, as `env` and `set -x` do."""
    assignments = (found.groups() for found in _ASSIGNMENT.finditer(text))
    secrets = (value for name, value in assignments if _is_secret_parameter(name, value))
    return list(islice(secrets, MOST_ASSIGNMENTS))


def _is_secret_name(name: str) -> bool:
    name = name.upper().replace("-", "_")
    return bool(_SECRET_NAME.search(name)) and not _HARMLESS_NAME.search(name)


def _is_secret_parameter(name: str, value: str) -> bool:
    is_ambiguous = name.lower() in ("key", "auth", "pass")
    return _is_secret_name(name) and (len(value) >= SHORTEST_KEY if is_ambiguous else is_distinctive(value))


def is_distinctive(value: str) -> bool:
    """True if a text that has this value is unlikely to have it by chance."""
    if value.replace(".", "").isdigit():
        return len(value) >= SHORTEST_NUMBER
    is_mixed = not value.isalpha() and len(value) > SHORTEST_SECRET
    return is_mixed or len(value) >= SHORTEST_WORD


class Redactor:
    """Takes the credentials out of every address in a text, and masks the values that it was given."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self.values = frozenset(value for value in values if len(value) >= SHORTEST_SECRET)
        self._spellings = _spellings(self.values)

    def may_change(self, text: str) -> bool:
        """A quick test, which also holds for many texts joined together."""
        return (
            ("://" in text and ("@" in text or "=" in text) and _SUSPECT_ADDRESS.search(text) is not None)
            or "uthorization:" in text
            or "AUTHORIZATION:" in text
            or any(spelling[-TELLING_END:] in text for spelling in self._spellings)
        )

    def text(self, text: str) -> str:
        if not self.may_change(text):
            return text
        for spelling in self._spellings:
            text = text.replace(spelling, MASK)
        for spelling in self._spellings:
            text = _with_ends_masked(text, spelling)
        text = USERINFO_IN_TEXT.sub("://", text)
        text = _ADDRESS_IN_TEXT.sub(lambda address: _PARAMETER.sub(_masked_parameter, address[0]), text)
        return _AUTHORIZATION.sub(rf"\1{MASK}", text)

    def json(self, document: str) -> str:
        """JSON text with each of its strings redacted. All else stays, byte for byte."""

        def redacted(found: re.Match[str]) -> str:
            repository_key, literal, colon = found.groups("")
            if not (repository_key or self.may_change(literal)):
                return found[0]
            try:
                before = json.loads(literal, strict=False)
            except ValueError:  # the document is damaged
                return self.text(found[0])
            after = without_credentials(before) if repository_key else before
            after = redact(after) if colon else self.text(after)
            return found[0] if after == before else repository_key + json.dumps(after) + colon

        is_suspect = self.may_change(document) or ('"repository"' in document and ("@" in document or "?" in document))
        return _JSON_STRING.sub(redacted, document) if is_suspect else document


def redactor_for(variables: Mapping[str, str], addresses: Iterable[str] = ()) -> Redactor:
    """One that masks the secrets of these variables and addresses, but for those that could be ordinary words."""
    return _redactor_for(tuple(variables.items()), tuple(addresses))


@lru_cache(maxsize=64)
def _redactor_for(variables: tuple[tuple[str, str], ...], addresses: tuple[str, ...]) -> Redactor:
    values = [*secret_values(dict(variables)), *(value for address in addresses for value in credentials_in(address))]
    return Redactor(filter(is_distinctive, values))


@lru_cache(maxsize=64)
def _spellings(values: frozenset[str]) -> list[str]:
    """Each value as it is, and as JSON, Python, an address and base64 write it. The longest come first."""
    spellings = set()
    for value in values:
        data = value.encode(errors="replace")
        spellings |= {value, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1], repr(value)[1:-1]}
        spellings |= {quote(data), quote(data, safe=""), b64encode(data).decode(), b64encode(data + b"\n").decode()}
    return sorted(spellings, key=lambda spelling: (-len(spelling), spelling))


def _with_ends_masked(text: str, secret: str) -> str:
    """Wherever the secret's end is found, that is masked with as much of the secret as stands before it."""
    *pieces, last = text.split(secret[-TELLING_END:])
    start = secret[:-TELLING_END][::-1]
    kept = (piece[: len(piece) - len(commonprefix([start, piece[::-1]]))] for piece in pieces)  # noqa: RUF071
    return MASK.join([*kept, last])


def _masked_parameter(parameter: re.Match[str]) -> str:
    return f"{parameter[1]}={MASK}" if _is_secret_parameter(parameter[1], parameter[2]) else parameter[0]


ADDRESSES_ONLY = Redactor()


def redact(text: str) -> str:
    """The text less the credentials of the addresses in it."""
    return ADDRESSES_ONLY.text(text)
