"""A loop that runs in a thread behind its status page, fed by the test."""

import json
import queue
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urlsplit

from monitor.control.desk import Desk
from monitor.metrics.server import serve
from monitor.pipeline.loop import Loop
from monitor.sinks.base import Sinks
from monitor.web.site import Site
from tests.pipeline.parts import ListSink, make_fleet
from tests.servers import wait_until

TOKEN = "0123456789abcdef"
AUTHORISED = {"Authorization": f"Bearer {TOKEN}"}


class QueueSource:
    caught_up = True

    def __init__(self):
        self.batches = queue.SimpleQueue()

    def poll(self, timeout_s):
        with suppress(queue.Empty):
            return [self.batches.get(timeout=0.01)]
        return []


def request(url, path, body=None, headers=()):
    """Return the status, the JSON and the headers of the reply."""
    connection = HTTPConnection(urlsplit(url).netloc, timeout=60)
    data = body if body is None or isinstance(body, bytes) else json.dumps(body)
    try:
        connection.request("GET" if body is None else "POST", path, data, dict(headers))
        reply = connection.getresponse()
        return reply.status, json.loads(reply.read()), reply.headers
    finally:
        connection.close()


@contextmanager
def running(token=TOKEN, channels=("flow", "temp")):
    source, sink, desk = QueueSource(), ListSink(), Desk()
    loop = Loop(source, make_fleet(channels=channels), Sinks([sink]), desk=desk)
    site, seen = Site(loop, desk, token), []
    loop.observers.append(lambda batch, _: seen.append(batch))

    def feed(*batches):
        goal = len(seen) + len(batches)
        for batch in batches:
            source.batches.put(batch)
        wait_until(lambda: len(seen) == goal or turning.done())

    with serve(("127.0.0.1", 0), loop, [], site=site) as url, ThreadPoolExecutor() as pool:
        turning = pool.submit(loop.run)
        try:
            yield SimpleNamespace(url=url, loop=loop, alerts=sink.alerts, feed=feed)
        finally:
            loop.stop()
            turning.result()
