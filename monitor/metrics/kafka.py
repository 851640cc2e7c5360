"""The metrics that only a Kafka source has."""

from collections.abc import Iterator

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from monitor.kafka.clients.base import problems
from monitor.kafka.source import KafkaSource
from monitor.metrics.collector import family


class KafkaCollector(Collector):
    def __init__(self, source: KafkaSource) -> None:
        self._source = source

    def collect(self) -> Iterator[Metric]:
        source, worker = self._source, self._source.worker
        lags = worker.cursor.lag() if worker else {}
        by_partition = [([partition.topic, str(partition.number)], lag) for partition, lag in lags.items()]
        yield family("kafka_lag_records", "Records still to be read.", ["topic", "partition"], by_partition)
        errors = [([stage], count) for stage, count in dict(problems.counts).items()]
        yield family("kafka_errors_total", "Failures in talking to Kafka.", ["stage"], errors)
        for name, help_text, value in (
            ("ready", "1 while in the group, with every shard loaded.", source.ready),
            ("shards", "Shards that this worker holds.", len(source.shards.held)),
            (
                "repartitioned",
                "1 if events go through the repartition topic.",
                worker and worker.directory.scattered,
            ),
            ("lost_records_total", "Records that Kafka dropped unread.", worker and worker.cursor.lost),
        ):
            yield family(f"kafka_{name}", help_text, [], [([], value or 0)])
