"""Kafka as the loop's source. It saves state itself, since state must follow its shard between workers."""

import logging
import time
from concurrent.futures import Future, wait

from monitor.config.schema import Config
from monitor.control.desk import Desk
from monitor.endpoint import EndpointError
from monitor.kafka.background import in_background
from monitor.kafka.clients import open_client
from monitor.kafka.clients.base import KafkaFailure, OutOfRange, problems
from monitor.kafka.commands import Obey
from monitor.kafka.config import KafkaSourceConfig
from monitor.kafka.shards import Shards
from monitor.kafka.worker import Worker
from monitor.messages.decoder import Decoder
from monitor.pipeline.build import warm_up
from monitor.pipeline.rejections import Rejections
from monitor.pipeline.source import Batch

log = logging.getLogger(__name__)

_RETRY_S = 0.5
_CLOSING_S = 20.0


class KafkaSource:
    """Outlasts any outage: it keeps trying, and says why it cannot read."""

    def __init__(
        self, config: Config, kafka: KafkaSourceConfig, shards: Shards, rejections: Rejections
    ) -> None:
        self.worker: Worker | None = None
        self.shards = shards
        self.desk = Desk()
        self.obey: Obey
        """Set it before the first poll."""
        client, decoder = open_client(kafka), Decoder(config)
        log.info("Reading %s with %s.", ", ".join(kafka.topics), client.name)

        def connect() -> Worker:
            warm_up()
            while True:
                try:
                    return Worker(client, config, kafka, shards, decoder, rejections, self.desk, self.obey)
                except KafkaFailure as error:
                    problems.add("start", f"Waiting for Kafka at {', '.join(kafka.servers())}: {error}")
                    time.sleep(2 * _RETRY_S)

        self._connect = connect
        self._connecting: Future[Worker] | None = None

    @property
    def ready(self) -> bool:
        return self.worker is not None and self.worker.ready

    @property
    def caught_up(self) -> bool:
        return self.worker is not None and self.worker.caught_up

    def scope(self) -> str:
        """Say so if other workers hold part of the fleet."""
        held, count = len(self.shards.held), self.worker.shard_count if self.worker else 0
        part = f"This worker holds {held} of {count} shards and shows only their machines."
        return f"{part} Commands reach every machine." * (held < count)

    def saved_at(self) -> float | None:
        """The epoch time of the oldest among the shards' latest checkpoints."""
        return self.worker.checkpoints.oldest() if self.worker else None

    def poll(self, timeout_s: float) -> list[Batch]:
        if self.worker is None:
            self._connecting = self._connecting or in_background(self._connect)
            if not wait([self._connecting], timeout_s).done:
                return []
            self.worker = self._connecting.result()
        try:
            return [batch for batch in self.worker.poll() if len(batch)]
        except (KafkaFailure, EndpointError) as error:
            if not isinstance(error, OutOfRange):
                problems.add("read", f"Cannot read for now, and will try again: {error}")
            self.worker.recover(out_of_range=isinstance(error, OutOfRange))
            time.sleep(_RETRY_S)
            return []

    def save_keys(self, keys: list[str]) -> None:
        if self.worker:
            self.worker.checkpoints.save_keys(keys)

    def position(self) -> None:
        """Each shard keeps its own."""

    def commit(self, position: None) -> None:
        pass

    def close(self) -> bool:
        """Save and leave. Return False if that failed: the next owner then replays from the last save."""
        if self.worker is None:
            return True
        closing = in_background(self.worker.close)
        return bool(wait([closing], _CLOSING_S).done) and closing.result()
