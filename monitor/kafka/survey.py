"""A look at the start of a feed, to learn whether it is partitioned by machine before any key learns."""

import time
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from monitor.engine.inputs import coded
from monitor.kafka.clients.base import TIMEOUT_S, Client, Offsets, Partition, Records
from monitor.messages.decoder import Decoder
from monitor.messages.rows import Rows

_RECORDS_PER_PARTITION = 5000


def origins_of(rows: Rows, records: Records) -> list[tuple[str, Partition]]:
    """Each key with each partition that it came from, once."""
    (keys, places), partitions = coded(rows.keys), records.partitions
    pairs = np.sort(places.astype(np.intp) * len(partitions) + records.origins[rows.messages])
    distinct = pairs[np.diff(pairs, prepend=-1) > 0]
    key_places, origins = (part.tolist() for part in np.divmod(distinct, len(partitions)))
    return list(zip(map(keys.__getitem__, key_places), map(partitions.__getitem__, origins), strict=True))


def sample(client: Client, group: str, starts: Offsets, ends: Offsets) -> Iterator[Records]:
    """Yield the first records of each partition."""
    goals = {
        p: min(ends[p], start + _RECORDS_PER_PARTITION) for p, start in starts.items() if start < ends[p]
    }
    deadline = time.monotonic() + TIMEOUT_S
    with closing(client.reader(group)) as reader:
        if goals:
            reader.assign({partition: starts[partition] for partition in goals})
        while goals and time.monotonic() < deadline:
            if records := reader.poll(0.05):
                yield records
            if done := [p for p, offset in reader.positions().items() if offset >= goals[p]]:
                reader.unassign(done)
                goals = {partition: goal for partition, goal in goals.items() if partition not in done}


def find_scattered(samples: Iterator[Records], decoder: Decoder) -> tuple[str, Partition, Partition] | None:
    """Return a key that comes from two partitions, with both."""
    seen: dict[str, Partition] = {}
    for records in samples:
        for rows in decoder.decode(records).rows:
            for key, origin in origins_of(rows, records):
                if seen.setdefault(key, origin) != origin:
                    return key, seen[key], origin
    return None
