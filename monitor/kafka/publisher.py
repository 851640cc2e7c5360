"""Writing outside transactions."""

from collections.abc import Iterable
from contextlib import closing

from monitor.kafka.clients.base import Client, KafkaFailure, Message, Writer


class Publisher:
    """A writer that connects when first used, and afresh after a failure, since some are for good.

    It creates `topic` with the broker's defaults if that is missing.
    """

    def __init__(self, client: Client, topic: str | None = None) -> None:
        self._client, self._topic = client, topic
        self._writer: Writer | None = None

    def connect(self) -> Writer:
        if self._writer is None:
            if self._topic:
                with closing(self._client.admin()) as admin:
                    if not admin.describe([self._topic]):
                        admin.create(self._topic, -1, {})
            self._writer = self._client.writer()
        return self._writer

    def write(self, messages: Iterable[Message]) -> None:
        try:
            self.connect().write(messages)
        except KafkaFailure:
            self.close()
            raise

    def close(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()
