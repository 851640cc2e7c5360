"""A worker on a real broker, while 10,000 keys that began together finish learning and then re-tune."""

import logging
import threading
import time
from urllib.request import Request, urlopen

import numpy as np

from benchmarks.bench_daemon import MANY_KEYS, SETTINGS, Feed, benchmark_site
from benchmarks.report import heading, row
from monitor.cli.process import collect_garbage_seldom
from monitor.metrics.collector import LoopCollector
from monitor.metrics.server import serve

REFERENCE = 200
"""Shorter than the default, so that the feed is too."""
AS_PROMETHEUS = {"Accept": "application/openmetrics-text;version=1.0.0", "Accept-Encoding": "gzip"}


def scrape_s(url):
    began = time.monotonic()
    with urlopen(Request(f"{url}/metrics", headers=AS_PROMETHEUS)) as reply:
        reply.read()
    return time.monotonic() - began


def record_calls(owner, name):
    """Return a list that gains the time of each call of a method."""
    times, method = [], getattr(owner, name)

    def call(*arguments):
        times.append(time.monotonic())
        return method(*arguments)

    setattr(owner, name, call)
    return times


def storm(title, feed, worker, url):
    """Judge a few more seconds of the plant, while scraping."""
    group = record_calls(worker.source.worker._membership._member, "poll")
    reads, scrapes, done = record_calls(worker.source, "poll"), [], threading.Event()

    def scrape():
        while not done.wait(1):
            scrapes.append(scrape_s(url))

    feed.add(5)
    scraper, began = threading.Thread(target=scrape), time.monotonic()
    scraper.start()
    worker.judge(feed.count)
    seconds = time.monotonic() - began
    time.sleep(1)
    done.set()
    scraper.join()
    heading(title)
    row("all the fits", seconds, "s")
    row("longest gap between polls of the consumer group", np.diff(group).max(), "s", at_most=1)
    row("longest gap between reads of events", np.diff(reads).max(), "s", at_most=1)
    row("slowest scrape meanwhile", max(scrapes), "s")


def main(site):
    feed = Feed(site, MANY_KEYS)
    feed.add(REFERENCE - 1)
    settings = SETTINGS | {"detector": {"reference": REFERENCE}}
    worker = site.worker(kafka={"session_timeout": "15s"}, **settings).judge(feed.count)
    [monitor] = worker.loop.fleet.monitors.values()
    with serve(("127.0.0.1", 0), worker.loop, [LoopCollector(worker.loop, worker.rejections, 1000)]) as url:
        storm(f"{MANY_KEYS:,} keys finish learning together", feed, worker, url)
        assert not monitor.status().events_to_learn.any()
        # Left alone, keys fall due at different events.
        retunes, keys = monitor.status().retunes.sum(), monitor._store.tables.keys
        keys["refit_at"] = keys["retune_at"] = 0
        storm(f"{MANY_KEYS:,} keys are made to re-tune together", feed, worker, url)
        assert monitor.status().retunes.sum() > retunes + 0.8 * MANY_KEYS
    heading(f"A scrape at {MANY_KEYS:,} keys")
    for shown in (1000, MANY_KEYS):
        collector = LoopCollector(worker.loop, worker.rejections, shown)
        with serve(("127.0.0.1", 0), worker.loop, [collector]) as url:
            row(f"metric_keys: {shown}", np.median([scrape_s(url) for _ in range(5)]), "s", at_most=0.5)


if __name__ == "__main__":
    collect_garbage_seldom()
    logging.getLogger("monitor").setLevel(logging.ERROR)
    with benchmark_site() as site:
        main(site)
