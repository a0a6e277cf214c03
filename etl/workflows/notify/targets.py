"""Where a digest goes. A target's URL holds secrets, so only its label and its id leave this module."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import scrypt
from logging.handlers import BufferingHandler
from typing import Any
from urllib.parse import unquote

from benchlake.etl.workflows.notify.digest import Digest
from benchlake.etl.workflows.notify.rendering import as_chat, as_html, as_markdown, as_text
from benchlake.models.errors import BenchlakeError, UsageError

_PASSWORD = re.compile(r"(?<=://)([^/:@]*):[^/]*(?=@)|(?<=[?&])pass(?:word)?=[^&]*")
_SHORTEST_SECRET = 3
"""Shorter pieces of a URL are not masked in an error, where they would match its ordinary words and numbers."""
_LONGEST_CAUSE = 300
"""An error quotes this many characters of a service's answer, which may be a whole page."""
_MOST_WARNINGS = 10_000
"""The buffer of apprise's warnings empties itself when it is full, so it is far larger than one delivery needs."""
# These of apprise's services get plain text whatever their URL asks for. Apprise escapes it for Slack.
_PLAIN_TEXT_RENDERERS = {"NotifyEmail": as_text, "NotifyJSON": as_text, "NotifyForm": as_text, "NotifySlack": as_chat}


class DeliveryError(BenchlakeError):
    """A target did not take a digest."""


class NotifyTarget:
    """A mail address, a chat channel or a webhook, reached through apprise."""

    def __init__(self, url: str, number: int = 1) -> None:
        """`number` is the URL's place among the user's targets. Messages give that, since they cannot quote it."""
        try:
            from apprise import Apprise
        except ImportError:
            raise BenchlakeError("notify needs apprise; install it with: pip install 'benchlake[notify]'") from None
        self._url = url = url.strip()
        with _captured_warnings():
            service: Any = Apprise.instantiate(url) or Apprise.instantiate(_as_json_hook(url))
        if service is None:
            raise UsageError(
                f"target {number} is not a URL that apprise accepts; write mailtos://USER:PASSWORD@HOST?to=ADDRESS, "
                "slack://A/B/C or https://HOST/PATH"
            )
        self._service = service
        # A new password is the same target. The hash is slow, in case a short secret is elsewhere in the URL.
        self.id = scrypt(_PASSWORD.sub(r"\1", url).encode(), salt=b"benchlake", n=4096, r=8, p=1, dklen=8).hex()
        self.label = f"target {number} ({service.service_name}, {self.id[:6]})"

    def send(self, digest: Digest) -> None:
        """Deliver the digest, or raise DeliveryError with a cause that quotes no part of the URL."""
        with _captured_warnings() as records:
            try:
                if self._service.notify(title=digest.subject, **self._message(digest)):
                    return
                cause = " ".join(record.getMessage() for record in records) or "it was refused"
            except Exception as error:  # One of apprise's many services must not stop the other targets.
                cause = f"{type(error).__name__}: {error}"
        raise DeliveryError(f"{self.label} was not notified: {self._redacted(cause)[:_LONGEST_CAUSE]}")

    def _message(self, digest: Digest) -> dict[str, Any]:
        """The arguments of apprise's `notify`: the digest in the format that suits the service."""
        from apprise import NotifyFormat, OverflowMode

        kind = type(self._service).__name__
        resolve_format = self._service.resolve_format
        # With `body_passthrough` given, apprise takes the format as settled, whatever the URL asks for.
        settled = {"body_passthrough": False, "overflow": OverflowMode.SPLIT}
        if kind == "NotifyEmail":
            # A long mail stays one mail.
            settled["overflow"] = OverflowMode.UPSTREAM
            if resolve_format(NotifyFormat.HTML) == NotifyFormat.HTML:
                return settled | {"body": as_html(digest), "body_format": NotifyFormat.HTML}
        if kind in _PLAIN_TEXT_RENDERERS:
            return settled | {"body": _PLAIN_TEXT_RENDERERS[kind](digest), "body_format": NotifyFormat.TEXT}
        if resolve_format(NotifyFormat.TEXT) == NotifyFormat.MARKDOWN:
            return settled | {"body": as_markdown(digest), "body_format": NotifyFormat.MARKDOWN}
        return {"body": as_chat(digest), "body_format": NotifyFormat.TEXT, "overflow": OverflowMode.SPLIT}

    def _redacted(self, text: str) -> str:
        """The text with `***` for each piece of the URL, since any of them may be a secret."""
        pieces = re.split("[/:@?&=,]", self._url.partition("://")[2])
        secrets = {form for piece in pieces for form in (piece, unquote(piece)) if len(form) >= _SHORTEST_SECRET}
        for secret in sorted(secrets, key=len, reverse=True):
            text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", text)
        return text


def _as_json_hook(url: str) -> str:
    """Apprise's URL for posting JSON to a plain web address. Any other URL is returned as it is."""
    if not re.match("https?://", url):
        return url
    address, mark, query = url.removeprefix("http").partition("?")
    # Apprise passes on only the parameters that start with `-`.
    return f"json{address}{mark}" + "&".join(f"-{pair}" for pair in query.split("&") if pair)


@contextmanager
def _captured_warnings() -> Iterator[list[logging.LogRecord]]:
    """Collect apprise's warnings in a list and keep them out of the log, because they can quote a URL."""
    logger = logging.getLogger("apprise")
    captured = BufferingHandler(_MOST_WARNINGS)
    captured.setLevel(logging.WARNING)
    handlers = logger.handlers
    propagate = logger.propagate
    logger.handlers = [captured]
    logger.propagate = False
    try:
        yield captured.buffer
    finally:
        logger.handlers = handlers
        logger.propagate = propagate
