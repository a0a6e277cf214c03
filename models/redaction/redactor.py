"""Masking the secrets in a text.

Credentials in an address or a header are known by their place. Any other secret is known by its value, which comes from
the environment or from an address that the user gave.
"""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from os.path import commonprefix
from urllib.parse import quote, unquote

from benchlake.models.redaction.addresses import (
    ESCAPED_ADDRESS,
    MASK,
    PASSWORDS_BESIDE_TOKEN,
    QUERY_PARAMETER,
    mask_addresses,
    mask_escaped_address,
    split_address,
    without_credentials,
)
from benchlake.models.redaction.recognition import (
    LABEL_ENDINGS,
    REVEALING_LENGTH,
    SHORTEST_SECRET,
    SHORTEST_WORD,
    is_distinctive,
    is_secret_entry,
    is_secret_name,
    is_secret_parameter,
    is_secret_variable,
)

# Each known value costs a search of every text.
MOST_ASSIGNMENTS = 50


_SUSPECT_ADDRESS = re.compile(r'://(?>[^\s"@=:]++|:(?!//))*+[@=]')
# In the Go driver's form, `user:password@tcp(host)/db`.
_MYSQL_PASSWORD = re.compile(r"""(?<=\w:)(?!//)[^\s"']{1,200}?(?=@(?:tcp|unix)\()""")
_ASSIGNMENT = re.compile(r"""\b([A-Z][A-Z0-9_]{1,60})=["']?([^\s"'$`](?:[^\s"'`]|'\\''){0,4000})""")
_LABEL = rf"(?<![\w-])([\w-]{{0,60}}(?:{'|'.join(LABEL_ENDINGS)}))"
# A header, or an entry of a mapping as Python, JSON or YAML write it.
_LABELLED = re.compile(
    _LABEL + r"""((?:\\?["']: *|: +|:(?=[a-z]))\\?["']?(?>((?:bearer|basic|token) +)?))(\w[^\s"'\\,;&)\]}`]*)""",
    re.IGNORECASE,
)
# For the quick test. Patterns that each start with fixed text are searched far sooner than one with alternatives.
_SUSPECT_LABELS = [
    re.compile(word + r"""\w{0,40}+\\?["']? ?:""")
    for word in ("token", "secret", r"pass(?!ed)", "auth(?!or_)", "key", "pwd", "cred", "webhook")
]
_BASE64 = re.compile(r"[A-Za-z0-9+/]{6,}+(?>(?<=[A-Za-z0-9+/]{60})\r?\n[A-Za-z0-9+/]++)*+=*")
# The groups: `"key": ` if one comes first, that key, the string, and a colon if the string is itself a key.
_JSON_STRING = re.compile(r'("([\w.-]{1,80})"\s*:\s*(?="))?("(?>[^"\\]++|\\.)*+")(\s*:)?')


def credentials_in(address: str) -> Iterator[str]:
    """The secrets of one whole address, and the parts of them that a message might show alone."""
    scheme, userinfo, rest = split_address(address)
    user, colon, password = userinfo.removesuffix("@").partition(":")
    if colon or (scheme and MASK in redact(scheme + userinfo)):  # otherwise it is a mail address or a login
        secret = user if password in PASSWORDS_BESIDE_TOKEN else password
        yield from (user + colon + password, secret, unquote(secret), *secret.split("/"))
    if scheme:
        yield from (value for name, value in QUERY_PARAMETER.findall(rest) if is_secret_parameter(name, value))


def secret_values(variables: Mapping[str, str]) -> Iterator[str]:
    """The values of the variables that are named like secrets, and the credentials in addresses among the others."""
    for name, value in variables.items():
        if is_secret_variable(name, value):
            yield from (value.strip(), *map(str.strip, value.splitlines()))
        if "://" in value:
            yield from credentials_in(value)


def assigned_secrets(text: str) -> list[str]:
    """The values of the secret variables that a text spells out as `NAME=value`, as `env` and `set -x` do."""
    assignments = (found.groups() for found in _ASSIGNMENT.finditer(text))
    secrets = (value.replace("'\\''", "'") for name, value in assignments if is_secret_parameter(name, value))
    return list(islice(secrets, MOST_ASSIGNMENTS))


class Redactor:
    """Masks the credentials of every address and header in a text, and the values that it was given."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self.values = frozenset(value for value in values if len(value) >= SHORTEST_SECRET)
        self._spellings = _spellings(self.values)
        self._encodings = {encoding for value in self.values for encoding in _base64_parts(value)}
        # Base64 is broken into lines, so either end of an encoding may be split.
        self._fragments = {each[-REVEALING_LENGTH:] for each in (*self._spellings, *self._encodings)}
        self._fragments |= {encoding[:REVEALING_LENGTH] for encoding in self._encodings}

    def may_change(self, text: str) -> bool:
        """False if `text` certainly has nothing to mask. It is quick, and also holds for many texts joined."""
        return _may_have_credentials(text) or any(fragment in text for fragment in self._fragments)

    def text(self, text: str) -> str:
        """The text with its secrets masked."""
        if not self.may_change(text):
            return text
        for spelling in self._spellings:
            text = text.replace(spelling, MASK)
        # Whole secrets go first, as one may contain the end of another.
        for spelling in self._spellings:
            text = _with_ends_masked(text, spelling)
        if self._encodings:
            text = _BASE64.sub(self._masked_base64, text)
        text = ESCAPED_ADDRESS.sub(mask_escaped_address, mask_addresses(text))
        text = _MYSQL_PASSWORD.sub(MASK, text)
        return _LABELLED.sub(_masked_entry, text)

    def json(self, document: str) -> str:
        """JSON text with each of its strings redacted. All else stays, byte for byte."""

        def redacted(found: re.Match[str]) -> str:
            opening, key, literal, colon = found.groups("")
            if not (key == "repository" or is_secret_name(key) or self.may_change(literal)):
                return found[0]
            try:
                before = json.loads(literal, strict=False)
            except ValueError:  # the document is damaged
                return self.text(found[0])
            after = without_credentials(before) if key == "repository" else before
            after = redact(after) if colon else self.text(after)
            if is_secret_entry(key, before) or (key.isupper() and is_secret_parameter(key, before)):
                after = MASK
            return found[0] if after == before else opening + json.dumps(after) + colon

        is_suspect = self.may_change(document) or ('"repository"' in document and ("@" in document or "?" in document))
        return _JSON_STRING.sub(redacted, document) if is_suspect else document

    def _masked_base64(self, found: re.Match[str]) -> str:
        unbroken = "".join(found[0].split())
        return MASK if any(encoding in unbroken for encoding in self._encodings) else found[0]


def _may_have_credentials(text: str) -> bool:
    """False if the text certainly has no credentials in an address or a labelled entry."""
    if "://" in text and ("@" in text or "=" in text) and _SUSPECT_ADDRESS.search(text):
        return True
    if "@" in text and ("@tcp(" in text or "@unix(" in text):
        return True
    if "%" in text and ("%3A%2F%2F" in text or "%3a%2f%2f" in text):
        return True
    lowered = text.lower() if ":" in text else ""
    return any(label.search(lowered) for label in _SUSPECT_LABELS)


def redactor_for(variables: Mapping[str, str], addresses: Iterable[str] = ()) -> Redactor:
    """A redactor for the secrets of these variables and addresses, except those that could be ordinary words."""
    return _redactor_for(tuple(variables.items()), tuple(addresses))


@lru_cache(maxsize=64)
def _redactor_for(variables: tuple[tuple[str, str], ...], addresses: tuple[str, ...]) -> Redactor:
    values = [*secret_values(dict(variables)), *(value for address in addresses for value in credentials_in(address))]
    return Redactor(filter(is_distinctive, values))


@lru_cache(maxsize=64)
def _spellings(values: frozenset[str]) -> list[str]:
    """Each value as it is, and as JSON, Python, a shell and an address write it. The longest come first."""
    spellings = set()
    for value in values:
        data = value.encode(errors="replace")
        spellings |= {value, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1], repr(value)[1:-1]}
        spellings |= {quote(data), quote(data, safe="")}
        spellings |= {value.replace("'", escaped) for escaped in ("'\\''", "'\"'\"'", "\\'")}
    return sorted(spellings, key=lambda spelling: (-len(spelling), spelling))


def _base64_parts(value: str) -> Iterator[str]:
    """The base64 characters that depend on the value alone, for each of its three alignments in a longer text."""
    data = value.encode(errors="replace")
    for offset, start in enumerate((0, 2, 3)):  # `start` skips the characters that the bytes before it affect
        yield b64encode(bytes(offset) + data).decode()[start : (offset + len(data)) * 4 // 3]


def _with_ends_masked(text: str, secret: str) -> str:
    """Mask the secret's end wherever it is found, with as much of the secret as stands before it."""
    *pieces, last = text.split(secret[-REVEALING_LENGTH:])
    secret_start = secret[:-REVEALING_LENGTH]
    kept = (piece[: len(piece) - _common_suffix_length(secret_start, piece)] for piece in pieces)
    return MASK.join([*kept, last])


def _common_suffix_length(one: str, other: str) -> int:
    return len(commonprefix([one[::-1], other[::-1]]))  # noqa: RUF071


def _masked_entry(entry: re.Match[str]) -> str:
    label, separator, scheme, value = entry.groups()
    is_secret = is_secret_entry(label, value) or (scheme and len(value) >= SHORTEST_WORD)
    return label + separator + MASK if is_secret else entry[0]


ADDRESSES_ONLY = Redactor()
"""A redactor that knows no secret by its value."""


def redact(text: str) -> str:
    """The text with the credentials of its addresses and headers masked."""
    return ADDRESSES_ONLY.text(text)
