"""Requests that change a bucket, signed and sent by botocore.

obstore's time-out runs from the start of an upload, and it does not send a conditional write again. A boto3 client
would do, but is slow to make in each worker, and takes a full socket buffer that drains slowly for a silent server.
"""

import random
import re
import socket
import ssl
import time
from collections.abc import Mapping
from datetime import timedelta
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.exceptions import BotoCoreError, ClientError
from botocore.httpsession import URLLib3Session
from botocore.utils import get_environ_proxies

from benchlake.etl.storage.s3_settings import BucketSettings

# The time-out applies to each block, so an upload goes on for as long as this much leaves within it.
BLOCK_BYTES = 32 * 1024
# More than the requests that `Storage.overlap` keeps in flight.
POOLED_CONNECTIONS = 64
# The pause between attempts doubles from the first of these to the second, to let an overloaded server recover.
FIRST_PAUSE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 15.0
# 409 means that another write to the key is under way, which may be this one's earlier attempt.
_TRANSIENT_STATUSES = {408, 409, 429, 500, 502, 503, 504}
# With status 400: the body stalled or was damaged on its way.
_TRANSIENT_CODES = re.compile("<Code>(RequestTimeout|IncompleteBody|BadDigest|XAmzContentSHA256Mismatch)")
_SOCKET_OPTIONS = [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)]
if hasattr(socket, "TCP_NOTSENT_LOWAT"):
    # Otherwise the kernel takes megabytes at once, and the wait for the answer begins long before they have left.
    _SOCKET_OPTIONS.append((socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, BLOCK_BYTES))


class AnswerError(OSError):
    """The server's answer to a request that failed."""

    def __init__(self, status: int, body: str) -> None:
        super().__init__(f"the server answered with status {status}\n{body}")
        self.status = status

    @property
    def is_transient(self) -> bool:
        """True if the same request may succeed when it is sent again."""
        return self.status in _TRANSIENT_STATUSES or _TRANSIENT_CODES.search(str(self)) is not None


class Sender:
    """Sends the PUT and DELETE requests of one bucket."""

    def __init__(self, settings: BucketSettings, timeout: timedelta) -> None:
        self._settings = settings
        self._http = URLLib3Session(
            # Like obstore, trust the system's authorities. botocore would trust only those that it ships with.
            verify=settings.ca_bundle or ssl.get_default_verify_paths().cafile or True,
            proxies=get_environ_proxies(settings.url),
            timeout=timeout.total_seconds(),
            max_pool_connections=POOLED_CONNECTIONS,
            socket_options=_SOCKET_OPTIONS,
        )

    def send(self, method: str, path: str, headers: Mapping[str, str], body: bytes = b"") -> str:
        """Send a request, again after each transient fault, and return the answer's ETag.

        Any attempt may have taken effect, even if this raises.
        """
        for attempt in range(self._settings.attempts - 1):
            try:
                return self._send_once(method, path, headers, body)
            except AnswerError as error:
                if not error.is_transient:
                    raise
            except ConnectionError:
                pass
            time.sleep(min(LONGEST_PAUSE_SECONDS, FIRST_PAUSE_SECONDS * 2**attempt) * random.uniform(0.5, 1))
        return self._send_once(method, path, headers, body)

    def _send_once(self, method: str, path: str, headers: Mapping[str, str], body: bytes) -> str:
        request = self._signed(AWSRequest(method, f"{self._settings.url}/{quote(path)}", headers, body))
        if body:
            request.body = (body[start : start + BLOCK_BYTES] for start in range(0, len(body), BLOCK_BYTES))
        try:
            answer = self._http.send(request)
        except BotoCoreError as error:
            # botocore reports an upload that has stalled as a connection that was closed.
            has_stalled = any(isinstance(each, TimeoutError) for each in getattr(error.__context__, "args", ()))
            raise ConnectionError("the upload stalled, and timed out" if has_stalled else error) from error
        if answer.status_code >= HTTPStatus.MULTIPLE_CHOICES:
            raise AnswerError(answer.status_code, answer.content.decode(errors="replace"))
        return str(answer.headers.get("ETag", ""))

    def _signed(self, request: AWSRequest) -> Any:
        """The request, ready to send.

        Each attempt is signed anew, since signatures and temporary credentials expire.
        """
        if session := self._settings.session:
            try:
                credentials = session.get_credentials().get_frozen_credentials()
            except (BotoCoreError, ClientError) as error:
                raise OSError(error) from error
            S3SigV4Auth(credentials, "s3", self._settings.region).add_auth(request)
        return request.prepare()
