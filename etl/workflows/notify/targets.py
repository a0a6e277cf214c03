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
# These always get plain text, which apprise escapes for Slack.
_WRITERS = {"NotifyEmail": as_text, "NotifyJSON": as_text, "NotifyForm": as_text, "NotifySlack": as_chat}


class DeliveryError(BenchlakeError):
    """A target did not take a digest."""


class Target:
    def __init__(self, url: str, number: int = 1) -> None:
        try:
            from apprise import Apprise
        except ImportError:
            raise BenchlakeError("notify needs apprise; install it with: pip install 'benchlake[notify]'") from None
        self._url = url = url.strip()
        with _complaints():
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
        with _complaints() as records:
            try:
                if self._service.notify(title=digest.subject, **self._message(digest)):
                    return
                cause = " ".join(record.getMessage() for record in records) or "it was refused"
            except Exception as error:  # One of apprise's many services must not stop the other targets.
                cause = f"{type(error).__name__}: {error}"
        raise DeliveryError(f"{self.label} was not notified: {self._redacted(cause)[:300]}")

    def _message(self, digest: Digest) -> dict[str, Any]:
        from apprise import NotifyFormat, OverflowMode

        kind = type(self._service).__name__
        wanted = self._service.resolve_format
        # With `body_passthrough` given, apprise takes the format as settled, whatever the URL asks for.
        settled = {"body_passthrough": False, "overflow": OverflowMode.SPLIT}
        if kind == "NotifyEmail":
            settled["overflow"] = OverflowMode.UPSTREAM
            if wanted(NotifyFormat.HTML) == NotifyFormat.HTML:
                return settled | {"body": as_html(digest), "body_format": NotifyFormat.HTML}
        if kind in _WRITERS:
            return settled | {"body": _WRITERS[kind](digest), "body_format": NotifyFormat.TEXT}
        if wanted(NotifyFormat.TEXT) == NotifyFormat.MARKDOWN:
            return settled | {"body": as_markdown(digest), "body_format": NotifyFormat.MARKDOWN}
        return {"body": as_chat(digest), "body_format": NotifyFormat.TEXT, "overflow": OverflowMode.SPLIT}

    def _redacted(self, text: str) -> str:
        pieces = re.split("[/:@?&=,]", self._url.partition("://")[2])
        secrets = {form for piece in pieces for form in (piece, unquote(piece)) if len(form) > 2}
        for secret in sorted(secrets, key=len, reverse=True):
            text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", text)
        return text


def _as_json_hook(url: str) -> str:
    """A web address that names no known service gets JSON. Apprise passes on the parameters that start with `-`."""
    if not re.match("https?://", url):
        return url
    address, mark, query = url.removeprefix("http").partition("?")
    return f"json{address}{mark}" + "&".join(f"-{pair}" for pair in query.split("&") if pair)


@contextmanager
def _complaints() -> Iterator[list[logging.LogRecord]]:
    """Apprise's warnings can quote a URL, so they are kept from the log."""
    logger = logging.getLogger("apprise")
    kept = BufferingHandler(10_000)
    kept.setLevel(logging.WARNING)
    before = logger.handlers, logger.propagate
    logger.handlers = [kept]
    logger.propagate = False
    try:
        yield kept.buffer
    finally:
        logger.handlers, logger.propagate = before
