"""A few events from a file or a topic, taken without joining a group or writing anything."""

import time
from concurrent.futures import wait
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from monitor.config.schema import EventsConfig
from monitor.errors import UserError
from monitor.files.columns import Columns
from monitor.files.source import FileSource
from monitor.kafka import survey
from monitor.kafka.background import in_background
from monitor.kafka.clients import open_client
from monitor.kafka.clients.base import KafkaFailure, Partition, Records
from monitor.kafka.config import KafkaSourceConfig
from monitor.pipeline.rejections import Rejections
from monitor.pipeline.source import Batch

_MESSAGES = 2000
_CONNECT_S = 8.0


def sample_file(path: Path, events: EventsConfig, *, live: bool = False) -> tuple[Columns, Batch]:
    """Return the first rows. Unreadable ones are logged. `live` reads as `run` does."""
    with closing(FileSource([path], events, Rejections(), live=live)) as source:
        columns = source.columns()
        if not (batches := source.poll(1.0)):
            raise UserError(f"None of the first rows of {path} can be read.")
    return columns, batches[0]


def sample_topics(kafka: KafkaSourceConfig) -> Records:
    """Return the latest records of every partition."""
    client, where = open_client(kafka), f"Kafka at {', '.join(kafka.servers())}"

    def bounds() -> list[dict[Partition, int]]:
        with closing(client.admin()) as admin:
            found = admin.describe(kafka.topics)
            partitions = [
                Partition(topic, n) for topic, info in found.items() for n in range(info.partitions)
            ]
            if not partitions:
                raise UserError(f"{where} has no topic {kafka.topics[0]}.")
            return [admin.offsets(partitions, end=end) for end in (False, True)]

    try:
        if not wait([connecting := in_background(bounds)], _CONNECT_S).done:
            raise KafkaFailure(f"no answer in {_CONNECT_S:g} s")
        starts, ends = connecting.result()
        each = max(20, _MESSAGES // len(ends))
        starts = {partition: max(start, ends[partition] - each) for partition, start in starts.items()}
        parts = list(survey.sample(client, kafka.group_id, starts, ends))
    except KafkaFailure as error:
        raise UserError(f"Cannot read from {where}: {error}.") from None
    if not parts:
        raise UserError(f"There are no messages in {', '.join(kafka.topics)} yet.")
    # The reader's list of partitions changes as each is finished.
    known = list(ends)
    for index, part in enumerate(parts):
        numbers = np.array([known.index(partition) for partition in part.partitions], np.intp)
        parts[index] = replace(part, partitions=known, origins=numbers[part.origins])
    return Records.join(parts)


def sample_lines(path: Path, topic: str) -> Records:
    """Return the lines of a file as if they had just been written to `topic`, with no key."""
    with path.open("rb") as file:
        values: list[bytes | None] = list(islice(filter(None, map(bytes.strip, file)), _MESSAGES))
    if not values:
        raise UserError(f"{path} is empty. It should hold one message a line.")
    origins, offsets, now_ms = np.zeros(len(values), np.intp), np.arange(len(values)), int(time.time() * 1000)
    return Records([Partition(topic, 0)], origins, offsets, values, values, lambda _: None, lambda _: now_ms)
