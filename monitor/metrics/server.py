"""The HTTP server: /metrics, /healthz, /readyz and the status page."""

import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from prometheus_client import CollectorRegistry, MetricsHandler, ProcessCollector
from prometheus_client.registry import Collector

from monitor.errors import UserError
from monitor.pipeline.loop import Loop
from monitor.web.site import MAX_BODY_BYTES, Reply, Site, refusal

# Longer than the engine's first compilation on a slow machine.
_STALLED_AFTER_S = 300
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY"}


@contextmanager
def serve(
    address: tuple[str, int],
    loop: Loop[Any],
    collectors: Sequence[Collector],
    ready: Callable[[], bool] = lambda: True,
    site: Site | None = None,
) -> Iterator[str]:
    """Serve in the background, and yield the base URL."""
    metrics = CollectorRegistry()
    ProcessCollector(registry=metrics)
    for collector in collectors:
        metrics.register(collector)

    class Handler(MetricsHandler):
        registry = metrics
        timeout = 30

        def handle(self) -> None:
            with suppress(ConnectionError):  # A browser that leaves is no fault.
                super().handle()

        def do_GET(self) -> None:
            path, _, query = self.path.partition("?")
            if path == "/metrics":
                super().do_GET()
            elif path in ("/healthz", "/readyz"):
                self._send(_probe(loop, path == "/healthz" or (loop.polled is not None and ready())))
            else:
                self._ask(lambda site: site.get(path, query))

        def do_POST(self) -> None:
            length = self.headers.get("Content-Length", "0")
            if length.isdecimal() and len(length) < 10 and int(length) <= MAX_BODY_BYTES:
                body = self.rfile.read(int(length))
                self._ask(lambda site: site.post(self.path, self.headers, body))
            else:
                limit = f"The body must be at most {MAX_BODY_BYTES >> 20} MB."
                self._send(refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, limit))

        def _ask(self, answer: Callable[[Site], Reply]) -> None:
            if site is None:
                self._send(refusal(HTTPStatus.NOT_FOUND, "Try /metrics, /healthz or /readyz."))
            elif local_only and not _names_this_machine(self.headers.get("Host", "localhost")):
                # Another site can point its own name at 127.0.0.1, and then read as if it were this one.
                self._send(refusal(HTTPStatus.FORBIDDEN, "Address this page as localhost or 127.0.0.1."))
            else:
                self._send(answer(site))

        def _send(self, reply: Reply) -> None:
            self.send_response(reply.status)
            sized = {"Content-Type": reply.content_type, "Content-Length": str(len(reply.body))}
            for name, value in (sized | _HEADERS).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body)

    host, port = address

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    shown_host = f"[{host}]" if ":" in host else host
    try:
        server = Server(address, Handler)
    except OSError as error:
        raise UserError(
            f"Cannot listen on {shown_host}:{port}: {error.strerror}. "
            "Choose another address with http.listen in the config, or --listen for the demo."
        ) from None
    local_only = ip_address(server.socket.getsockname()[0]).is_loopback
    with server:
        threading.Thread(target=server.serve_forever, args=[0.1], name="http", daemon=True).start()
        try:
            yield f"http://{shown_host}:{server.server_port}"
        finally:
            server.shutdown()


def _probe(loop: Loop[Any], ready: bool) -> Reply:
    stalled = loop.polled is not None and time.monotonic() - loop.polled > _STALLED_AFTER_S
    text = b"stalled\n" if stalled else b"ok\n" if ready else b"not ready\n"
    status = HTTPStatus.OK if ready and not stalled else HTTPStatus.SERVICE_UNAVAILABLE
    return Reply(status, text, "text/plain; charset=utf-8")


def _names_this_machine(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name in ("localhost", socket.gethostname().lower()) or ip_address(name).is_loopback
    except ValueError:
        return False
