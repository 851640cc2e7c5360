"""Help for tests that talk to servers."""

import json
import os
import shutil
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest


def unavailable(reason):
    """Skip; but fail in CI, where every server must be there."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or unavailable(f"{names[0]} is not installed.")


def wait_until(condition, step=lambda: time.sleep(0.05), timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "The condition never came true."
        step()
    return result


def fetch(url):
    """Return the status and the text. The status is 0 if nothing answers."""
    try:
        with urlopen(url, timeout=30) as reply:
            return reply.status, reply.read().decode()
    except HTTPError as error:
        with error:
            return error.code, error.read().decode()
    except OSError:
        return 0, ""


@contextmanager
def web_server():
    """Answers with `status` and `replies[path]`, and keeps the requests that it accepted in `requests`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status = server.status if not server.replies or self.path in server.replies else 404
            server.attempts += 1
            if status == 200:
                server.requests.append((self.path, self.headers, body))
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps(server.replies.get(self.path)).encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.replies, server.requests, server.attempts = 200, {}, [], 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
