"""Finding the credentials in an address by their place: before the `@`, or in the query."""

import re
from urllib.parse import quote, unquote

from benchlake.models.redaction.recognition import is_plain, is_secret_parameter

MASK = "***"
# GitHub takes a token in the user's place, with this fixed password or none.
PASSWORDS_BESIDE_TOKEN = ("", "x-oauth-basic")
_DOMAIN = r"(?:(?:[\w-]{1,63}\.){1,9}[a-z]{2,63}|\d{1,3}(?:\.\d{1,3}){3}|localhost)(?::\d+)?"


def _userinfo_pattern(excluded: str) -> str:
    """The pattern for what stands between `://` and the host, with its `@`.

    People do not escape passwords, so those may hold `@/?#`. `excluded` are the characters at which the address ends.
    Its parts have a greatest length, so that a long text cannot make the search slow.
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
_ADDRESS_IN_TEXT = re.compile(r"""://[^\s"'<>\\]+""")
QUERY_PARAMETER = re.compile(r"(?<=[?&;#])([\w.-]{1,60})=([^&#]*[^&#).,:])")
# An address inside another's query, from its percent-encoded `://` on.
ESCAPED_ADDRESS = re.compile(r"%3A%2F%2F[\w.~%+*-]+", re.IGNORECASE)


def without_credentials(address: str) -> str:
    """One whole address, such as a repository's, less its user, password and query. An SSH login stays."""
    scheme, _, rest = split_address(address)
    return scheme + (rest.partition("?")[0] if scheme or "@" in address else rest)


def split_address(address: str) -> tuple[str, str, str]:
    """The scheme with its `://`, the credentials with their `@`, and the rest. The first two may be empty."""
    scheme = found[0] if (found := _SCHEME.match(address)) else ""
    is_harmless = _SSH_ADDRESS.fullmatch(address) or address.startswith(("/", ".", "~", "file:"))
    userinfo = None if is_harmless else _USERINFO.match(address, len(scheme))
    end = userinfo.end() if userinfo else len(scheme)
    return scheme, address[len(scheme) : end], address[end:]


def mask_addresses(text: str) -> str:
    """The text, with the passwords, tokens and secret parameters of its addresses masked."""
    return _ADDRESS_IN_TEXT.sub(_masked_query, USERINFO_IN_TEXT.sub(_masked_userinfo, text))


def _masked_userinfo(found: re.Match[str]) -> str:
    """Mask a password or a token. A plain user name stays: it may be all that tells two tests apart."""
    user, colon, password = found[0].removeprefix("://").removesuffix("@").partition(":")
    if not is_plain(user) or (colon and password in PASSWORDS_BESIDE_TOKEN):
        return f"://{MASK}@"
    return f"://{user}:{MASK}@" if colon else found[0]


def mask_escaped_address(found: re.Match[str]) -> str:
    """The replacement for a match of ESCAPED_ADDRESS, with its credentials masked."""
    address = f"x{unquote(found[0])}"  # any letter does for the scheme
    masked = mask_addresses(address)
    return found[0] if masked == address else quote(masked[1:], safe="*")


def _masked_query(address: re.Match[str]) -> str:
    return QUERY_PARAMETER.sub(_masked_parameter, address[0])


def _masked_parameter(parameter: re.Match[str]) -> str:
    return f"{parameter[1]}={MASK}" if is_secret_parameter(parameter[1], parameter[2]) else parameter[0]
