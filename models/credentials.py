"""What counts as a secret, and how it is taken out of a text.

Credentials in an address or a header are known by their place. Any other secret is known by its value.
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
# Longer texts are taken for tokens or passphrases, even if they are made of words.
LONGEST_PLAIN = 24

_SECRET_NAME = re.compile(
    r"TOKEN(?![A-Z])|SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|WEBHOOK|SIGNATURE|(?:API|ACCESS|PRIVATE)KEY|SSHPASS"
    r"|(?<![A-Z])(?:KEY|PASS|PSW|PW|PAT|AUTH|AUTHORIZATION|BEARER|JWT|SIG|COOKIE|CREDS)(?![A-Z])|_PWD|^BENCHLAKE_NOTIFY"
)
_HARMLESS_NAME = re.compile(
    r"_(?:FILE|PATH|DIR|SOCK|NAME|USER|USERNAME|USR|TYPE|METHOD|MODE|KEY_ID|ALG|ALGORITHM|SCHEME|REGION)$"
    r"|(?:CACHE|STEP|GROUP|SORT|PARTITION|PROJECT|PUBLIC)_KEY$"
)
# Such as `alice`, `us-east-1` and `postgres16`. A token mixes its cases and digits more freely.
_PLAIN = re.compile(r"[A-Za-z][a-z]{0,14}\d{0,5}(?:[._-](?:[A-Za-z][a-z]{0,14})?\d{0,5})*")
_DIGIT_IN_WORD = re.compile(r"[A-Za-z]\d")
_FIGURE = re.compile(r"[\d.]{1,11}[a-z/]{0,8}")

_DOMAIN = r"(?:(?:[\w-]{1,63}\.){1,9}[a-z]{2,63}|\d{1,3}(?:\.\d{1,3}){3}|localhost)(?::\d+)?"


def _userinfo_pattern(excluded: str) -> str:
    """What stands between `://` and the host, with its `@`. People do not escape passwords, so those may hold `@/?#`.

    `excluded` are the characters at which the address ends.
    """
    anything = rf"(?:(?!://)[^{excluded}])"
    user = rf"[^{excluded}/:?#\[]{{0,2000}}+"
    at = r"@(?!sha\d+:)"  # not that of an image's digest
    return rf"""(?:
        {user} : (?!\d+[/?\#,;)\]]) (?:                                   # a password, as it is not a port
            {anything}{{0,2000}}? @ (?={_DOMAIN}/) | {anything}{{0,2000}} {at} )  # a path may have an @ too
      | [^{excluded}/?\#,]{{1,2000}} {at}                                 # a user, or a token in its place
      | (?<!s3://) (?!/|{_DOMAIN}[/?\#]) {user} [:/?\#] {anything}{{1,2000}}? @ (?={_DOMAIN}/)  # no host comes first
      | (?<=s3://) {user} : {anything}{{1,2000}} @                        # a bucket has no port
    )"""


# What these schemes have before the `@` is a login or a container.
_NO_TOKEN = r"(?:(?<=ssh://)|(?<=abfs://|wasb://)|(?<=abfss://|wasbs://))[\w.$-]+@"
_FLAGS = re.VERBOSE | re.IGNORECASE
USERINFO_IN_TEXT = re.compile(r"://(?<=\w://)" + rf"(?!{_NO_TOKEN})" + _userinfo_pattern(r"\s\x00-\x1f\""), _FLAGS)
_USERINFO = re.compile(_userinfo_pattern(r"\x00"), _FLAGS)
_SCHEME = re.compile(r"\s*(?:[a-z][\w+.:-]*?://)?", re.IGNORECASE)
_SSH_ADDRESS = re.compile(r"(?:[\w+]*ssh://[\w.-]+@[^@]*|[\w.-]+@[\w.-]+:(?!\d+/)[^@]*)")
_SUSPECT_ADDRESS = re.compile(r'://(?:[^\s"@=:]++|:(?!//))*+[@=]')
_ADDRESS_IN_TEXT = re.compile(r"""://[^\s"'<>\\]+""")
_PARAMETER = re.compile(r"(?<=[?&;#])([\w.-]{1,60})=([^&#]*[^&#).,:])")
_ESCAPED_ADDRESS = re.compile(r"%3A%2F%2F[\w.~%+*-]+", re.IGNORECASE)
_MYSQL_PASSWORD = re.compile(r"""(?<=\w:)(?!//)[^\s"']{1,200}?(?=@(?:tcp|unix)\()""")
_ASSIGNMENT = re.compile(r"""\b([A-Z][A-Z0-9_]{1,60})=["']?([^\s"'$`](?:[^\s"'`]|'\\''){0,4000})""")
_LABEL_ENDS = ("token", "secret", "password", "authorization", "apikey", "-key", "_key")
_LABEL = rf"(?<![\w-])([\w-]{{0,60}}(?:{'|'.join(_LABEL_ENDS)}))"
# A header, or an entry of a mapping as Python, JSON or YAML write it.
_LABELLED = re.compile(
    _LABEL + r"""((?:\\?["']: *|: +|:(?=[a-z]))\\?["']?((?:bearer|basic|token) +)?+)(\w[^\s"'\\,;&)\]}`]*)""",
    re.IGNORECASE,
)
# For the quick test. Patterns that each start with fixed text are searched far sooner than one with alternatives.
_SUSPECT_LABELS = [
    re.compile(word + r"""\w{0,40}+\\?["']? ?:""")
    for word in ("token", "secret", r"pass(?!ed)", "auth(?!or_)", "key", "pwd", "cred", "webhook")
]
_BASE64 = re.compile(r"[A-Za-z0-9+/]{6,}+(?:(?<=[A-Za-z0-9+/]{60})\r?\n[A-Za-z0-9+/]++)*+=*")
_JSON_STRING = re.compile(r'("([\w.-]{1,80})"\s*:\s*(?="))?("(?:[^"\\]++|\\.)*+")(\s*:)?')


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
    if colon or (scheme and MASK in redact(scheme + userinfo)):  # otherwise it is a mail address or a login
        # GitHub takes a token as the user, with this fixed password or none.
        secret = user if password in ("", "x-oauth-basic") else password
        yield from (user + colon + password, secret, unquote(secret), *secret.split("/"))
    if scheme:
        yield from (value for name, value in _PARAMETER.findall(rest) if _is_secret_parameter(name, value))


def secret_values(variables: Mapping[str, str]) -> Iterator[str]:
    """The values of the variables that are named like secrets, and the credentials in addresses among the others."""
    for name, value in variables.items():
        if _is_secret_variable(name, value):
            yield from (value.strip(), *map(str.strip, value.splitlines()))
        if "://" in value:
            yield from credentials_in(value)


def assigned_secrets(text: str) -> list[str]:
    """The values of the secret variables that a text spells out as `NAME=value`, as `env` and `set -x` do."""
    assignments = (found.groups() for found in _ASSIGNMENT.finditer(text))
    secrets = (value.replace("'\\''", "'") for name, value in assignments if _is_secret_parameter(name, value))
    return list(islice(secrets, MOST_ASSIGNMENTS))


def _is_secret_name(name: str) -> bool:
    name = name.upper().replace("-", "_")
    return bool(_SECRET_NAME.search(name)) and not _HARMLESS_NAME.search(name)


def _is_secret_variable(name: str, value: str) -> bool:
    words = name.upper().replace("-", "_").split("_")
    # POSTGRES_PASSWORD=postgres hides nothing, and the word has other uses.
    if not _is_secret_name(name) or value.upper() in (*words, "TRUE", "FALSE", "NONE"):
        return False
    # SECRET_ENV=production is a setting about secrets: the last word says what the variable holds.
    return _is_secret_name(f"_{words[-1]}") or name.upper() == "BENCHLAKE_NOTIFY" or not _is_words(value)


def _is_secret_entry(label: str, value: str) -> bool:
    """For `label: value`. Prose has that form too, as in `unexpected token: end`."""
    if not label.lower().endswith(_LABEL_ENDS) or not _is_secret_name(label):
        return False
    is_ambiguous = label.lower().endswith(("token", "key")) and label.islower() and "api" not in label
    shortest = TELLING_END if is_ambiguous else SHORTEST_SECRET
    return len(value) >= shortest and not (_is_words(value.rstrip(".:")) or _FIGURE.fullmatch(value))


def is_plain(value: str) -> bool:
    """True if it reads like the name of a user, a place or a product."""
    is_token = value.startswith(("ghp_", "glpat-")) or _SECRET_NAME.search(value.upper())
    return len(value) <= LONGEST_PLAIN and _PLAIN.fullmatch(value) is not None and not is_token


def _is_words(value: str) -> bool:
    return is_plain(value) and not _DIGIT_IN_WORD.search(value)


def _is_secret_parameter(name: str, value: str) -> bool:
    is_ambiguous = name.lower() in ("key", "auth", "pass")
    return _is_secret_variable(name, value) and (len(value) >= SHORTEST_KEY if is_ambiguous else is_distinctive(value))


def is_distinctive(value: str) -> bool:
    """True if a text that has this value is unlikely to have it by chance."""
    if value.replace(".", "").isdigit():
        return len(value) >= SHORTEST_NUMBER
    is_mixed = not value.isalpha() and len(value) > SHORTEST_SECRET
    return is_mixed or len(value) >= SHORTEST_WORD


class Redactor:
    """Masks the credentials of every address and header in a text, and the values that it was given."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self.values = frozenset(value for value in values if len(value) >= SHORTEST_SECRET)
        self._spellings = _spellings(self.values)
        self._encodings = {encoding for value in self.values for encoding in _base64_parts(value)}
        # Base64 is broken into lines, so either end of an encoding may be split.
        self._signs = {each[-TELLING_END:] for each in (*self._spellings, *self._encodings)}
        self._signs |= {encoding[:TELLING_END] for encoding in self._encodings}

    def may_change(self, text: str) -> bool:
        """A quick test, which also holds for many texts joined together."""
        return _may_have_credentials(text) or any(sign in text for sign in self._signs)

    def text(self, text: str) -> str:
        if not self.may_change(text):
            return text
        for spelling in self._spellings:
            text = text.replace(spelling, MASK)
        for spelling in self._spellings:
            text = _with_ends_masked(text, spelling)
        if self._encodings:
            text = _BASE64.sub(self._masked_base64, text)
        text = _ESCAPED_ADDRESS.sub(_masked_escaped_address, _masked_addresses(text))
        text = _MYSQL_PASSWORD.sub(MASK, text)
        return _LABELLED.sub(_masked_entry, text)

    def json(self, document: str) -> str:
        """JSON text with each of its strings redacted. All else stays, byte for byte."""

        def redacted(found: re.Match[str]) -> str:
            opening, key, literal, colon = found.groups("")
            if not (key == "repository" or _is_secret_name(key) or self.may_change(literal)):
                return found[0]
            try:
                before = json.loads(literal, strict=False)
            except ValueError:  # the document is damaged
                return self.text(found[0])
            after = without_credentials(before) if key == "repository" else before
            after = redact(after) if colon else self.text(after)
            if _is_secret_entry(key, before) or (key.isupper() and _is_secret_parameter(key, before)):
                after = MASK
            return found[0] if after == before else opening + json.dumps(after) + colon

        is_suspect = self.may_change(document) or ('"repository"' in document and ("@" in document or "?" in document))
        return _JSON_STRING.sub(redacted, document) if is_suspect else document

    def _masked_base64(self, found: re.Match[str]) -> str:
        unbroken = "".join(found[0].split())
        return MASK if any(encoding in unbroken for encoding in self._encodings) else found[0]


def _may_have_credentials(text: str) -> bool:
    if "://" in text and ("@" in text or "=" in text) and _SUSPECT_ADDRESS.search(text):
        return True
    if "@" in text and ("@tcp(" in text or "@unix(" in text):
        return True
    if "%" in text and ("%3A%2F%2F" in text or "%3a%2f%2f" in text):
        return True
    lowered = text.lower() if ":" in text else ""
    return any(label.search(lowered) for label in _SUSPECT_LABELS)


def redactor_for(variables: Mapping[str, str], addresses: Iterable[str] = ()) -> Redactor:
    """One that masks the secrets of these variables and addresses, but for those that could be ordinary words."""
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
    """The characters that the value alone decides, at each of the three places that it can have in a group of bytes."""
    data = value.encode(errors="replace")
    for offset, start in enumerate((0, 2, 3)):
        yield b64encode(bytes(offset) + data).decode()[start : (offset + len(data)) * 4 // 3]


def _with_ends_masked(text: str, secret: str) -> str:
    """Wherever the secret's end is found, that is masked with as much of the secret as stands before it."""
    *pieces, last = text.split(secret[-TELLING_END:])
    start = secret[:-TELLING_END][::-1]
    kept = (piece[: len(piece) - len(commonprefix([start, piece[::-1]]))] for piece in pieces)  # noqa: RUF071
    return MASK.join([*kept, last])


def _masked_addresses(text: str) -> str:
    return _ADDRESS_IN_TEXT.sub(_masked_query, USERINFO_IN_TEXT.sub(_masked_userinfo, text))


def _masked_userinfo(found: re.Match[str]) -> str:
    """A plain user name stays: it is no secret, and may be all that tells two tests apart."""
    user, colon, password = found[0].removeprefix("://").removesuffix("@").partition(":")
    if not is_plain(user) or (colon and password in ("", "x-oauth-basic")):
        return f"://{MASK}@"
    return f"://{user}:{MASK}@" if colon else found[0]


def _masked_escaped_address(found: re.Match[str]) -> str:
    address = f"x{unquote(found[0])}"  # any letter does for the scheme
    masked = _masked_addresses(address)
    return found[0] if masked == address else quote(masked[1:], safe="*")


def _masked_entry(entry: re.Match[str]) -> str:
    label, separator, scheme, value = entry.groups()
    is_secret = _is_secret_entry(label, value) or (scheme and len(value) >= SHORTEST_WORD)
    return label + separator + MASK if is_secret else entry[0]


def _masked_query(address: re.Match[str]) -> str:
    return _PARAMETER.sub(_masked_parameter, address[0])


def _masked_parameter(parameter: re.Match[str]) -> str:
    return f"{parameter[1]}={MASK}" if _is_secret_parameter(parameter[1], parameter[2]) else parameter[0]


ADDRESSES_ONLY = Redactor()


def redact(text: str) -> str:
    """The text with the credentials of its addresses and headers masked."""
    return ADDRESSES_ONLY.text(text)
