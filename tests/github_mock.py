"""A local stand-in for GitHub's REST API of comments on one pull request."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

BOT = {"login": "github-actions[bot]", "type": "Bot"}
PERSON = {"login": "someone", "type": "User"}
USERS = {"Bearer workflow-token": BOT, "Bearer fork-token": BOT, "Bearer personal-token": PERSON}
LONGEST_BODY = 65_536


class _Handler(BaseHTTPRequestHandler):
    def _answer(self):
        address = urlsplit(self.path)
        comments = self.server.comments
        token = self.headers["Authorization"]
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}").get("body", "")
        if token not in USERS:
            return 401, {}
        if address.path == "/user":
            return (200, PERSON) if USERS[token] == PERSON else (403, {})
        if self.command != "GET" and "fork" in token:
            return 403, {}
        if len(body) > LONGEST_BODY:
            return 422, {}
        if address.path == "/repos/team/code/issues/7/comments":
            if self.command == "POST":
                return 201, self.server.add(body, USERS[token])
            query = parse_qs(address.query)
            size = min(100, int(query.get("per_page", [30])[0]))
            return 200, comments[(int(query.get("page", [1])[0]) - 1) * size :][:size]
        found = re.fullmatch(r"/repos/team/code/issues/comments/(\d+)", address.path)
        for comment in comments:
            if found and comment["id"] == int(found[1]):
                if self.command == "DELETE":
                    comments.remove(comment)
                    return 204, None
                comment["body"] = body
                return 200, comment
        return 404, {}

    def _respond(self):
        status, document = self._answer()
        self.send_response(status)
        self.end_headers()
        self.wfile.write(b"" if document is None else json.dumps(document).encode())

    do_GET = do_POST = do_PATCH = do_DELETE = _respond  # noqa: N815

    def log_message(self, *_):
        pass


class _Server(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.comments = []

    def add(self, body, user):
        self.comments.append(
            {"id": 1 + max((each["id"] for each in self.comments), default=0), "body": body, "user": user}
        )
        return self.comments[-1]


@contextmanager
def github_api():
    """Yield the server, which has `url`, `comments` and `add(body, user)`."""
    with _Server() as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
