"""A loopback proxy in front of the tests' S3 server, which records requests and spoils chosen ones."""

import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = f"{self.command} {unquote(self.path)}"
        self.server.requests.append(request)
        self.server.signatures.append(self.headers.get("Authorization"))
        fault = self.server.fault(request)
        if fault == "silence":
            self.rfile.read(1)  # until the client gives up
        elif isinstance(fault, int):
            self.answer(fault, [("Content-Length", "0")], b"")
        else:
            with closing(HTTPConnection(self.server.upstream)) as upstream:
                upstream.request(self.command, self.requestline.split()[1], body, dict(self.headers))
                response = upstream.getresponse()
                content = response.read()
            if fault == "500 after":
                self.answer(500, [("Content-Length", "0")], b"")
            elif fault != "lost answer":
                self.answer(response.status, response.getheaders(), content[: len(content) // 2 if fault else None])

    do_GET = do_PUT = do_HEAD = do_POST = do_DELETE = relay  # noqa: N815

    def answer(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def s3_proxy(endpoint):
    """Set `fault` to a function from a request's line to None, a status, or a name that `relay` knows."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.upstream, server.url = urlsplit(endpoint).netloc, f"http://127.0.0.1:{server.server_port}"
        server.requests, server.signatures, server.fault = [], [], lambda request: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
