"""A loopback proxy in front of the tests' S3 server, which records requests and spoils chosen ones."""

import socket
import struct
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

SLOW_BLOCK_BYTES = 32 * 1024
SLOW_PAUSE_SECONDS = 0.04


class _Handler(BaseHTTPRequestHandler):
    """Faults before the server sees a request: a status, a status and a code, "reset", "silence", "stalled upload".

    After it has acted: "500 after", "lost answer", "reset after", "silence after", "stalled download", "cut body".
    "slow" passes both bodies in blocks, with pauses.
    """

    def relay(self):
        request = f"{self.command} {unquote(self.path)}"
        self.server.requests.append(request)
        self.server.signatures.append(self.headers.get("Authorization"))
        self.server.headers.append(self.headers)
        fault = self.server.fault(request)
        if fault == "stalled upload":
            self.server.closing.wait()
            return
        if self.headers.get("Expect") == "100-continue":  # boto3 waits a second for this answer
            self.handle_expect_100()
        body = b"".join(map(self.rfile.read, _blocks(int(self.headers.get("Content-Length", 0)), fault)))
        if fault in ("reset", "silence") or isinstance(fault, int | tuple):
            self.fail(fault)
            return
        with closing(HTTPConnection(self.server.upstream)) as upstream:
            upstream.request(self.command, self.requestline.split()[1], body, dict(self.headers))
            response = upstream.getresponse()
            content = response.read()
        if fault:
            self.server.meanwhile()
        if fault in ("500 after", "reset after", "silence after"):
            self.fail(500 if fault == "500 after" else fault.removesuffix(" after"))
        elif fault in (None, "slow"):
            self.answer(response.status, response.getheaders(), content, fault)
        elif fault != "lost answer":
            self.answer(response.status, response.getheaders(), content[: len(content) // 2])
            if fault == "stalled download":
                self.fail("silence")

    do_GET = do_PUT = do_HEAD = do_POST = do_DELETE = relay  # noqa: N815

    def fail(self, fault):
        if fault == "silence":
            with suppress(ConnectionError):
                self.rfile.read(1)  # until the client gives up
        elif fault == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
        else:
            status, code = fault if isinstance(fault, tuple) else (fault, None)
            content = f"<Error><Code>{code}</Code></Error>".encode() if code else b""
            self.answer(status, [("Content-Length", str(len(content)))], content)

    def answer(self, status, headers, content, fault=None):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        for size in _blocks(len(content), fault):
            self.wfile.write(content[:size])
            content = content[size:]

    def log_message(self, *_):
        pass


def _blocks(size, fault):
    """The sizes in which to pass a body."""
    if fault != "slow":
        yield size
        return
    for start in range(0, size, SLOW_BLOCK_BYTES):
        time.sleep(SLOW_PAUSE_SECONDS)
        yield min(SLOW_BLOCK_BYTES, size - start)


@contextmanager
def s3_proxy(endpoint):
    """Set `fault` to a function from a request's line to None or a fault that `_Handler` lists.

    `meanwhile` is called between the server's acting on a spoilt request and the client's hearing of it.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        # As on a slow link, bytes that have not been passed on wait at the client.
        server.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2 * SLOW_BLOCK_BYTES)
        server.upstream = urlsplit(endpoint).netloc
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.requests = []
        server.signatures = []
        server.headers = []
        server.fault = lambda request: None
        server.meanwhile = lambda: None
        server.closing = threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
