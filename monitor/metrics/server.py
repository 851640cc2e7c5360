"""The HTTP server: /metrics, /healthz and /readyz."""

import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from typing import Any

from prometheus_client import CollectorRegistry, MetricsHandler, ProcessCollector
from prometheus_client.registry import Collector

from monitor.errors import UserError
from monitor.pipeline.loop import Loop

# Longer than the engine's first compilation on a slow machine.
_STALLED_AFTER_S = 300


@contextmanager
def serve(
    address: tuple[str, int],
    loop: Loop[Any],
    collectors: Sequence[Collector],
    ready: Callable[[], bool] = lambda: True,
) -> Iterator[str]:
    """Serve in the background, and yield the base URL."""
    metrics = CollectorRegistry()
    ProcessCollector(registry=metrics)
    for collector in collectors:
        metrics.register(collector)

    class Handler(MetricsHandler):
        registry = metrics
        timeout = 30

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            stalled = loop.polled is not None and time.monotonic() - loop.polled > _STALLED_AFTER_S
            if path == "/metrics":
                super().do_GET()
            elif path not in ("/healthz", "/readyz"):
                self._reply(HTTPStatus.NOT_FOUND, "Try /metrics, /healthz or /readyz.")
            elif stalled or (path == "/readyz" and (loop.polled is None or not ready())):
                self._reply(HTTPStatus.SERVICE_UNAVAILABLE, "stalled" if stalled else "not ready")
            else:
                self._reply(HTTPStatus.OK, "ok")

        def _reply(self, status: HTTPStatus, text: str) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.end_headers()
            self.wfile.write(f"{text}\n".encode())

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
    with server:
        threading.Thread(target=server.serve_forever, args=[0.1], name="http", daemon=True).start()
        try:
            yield f"http://{shown_host}:{server.server_port}"
        finally:
            server.shutdown()
