"""Accounts for the records that cannot be used."""

import time

from monitor.kafka.clients.base import MAX_RECORD_BYTES, KafkaFailure, Message, Records, Writer, problems
from monitor.messages.decoder import Decoded
from monitor.pipeline.rejections import Rejections

_REST_S = 60.0
"""After a failed write. Waiting for each to time out would hold up the good messages."""


class Rejected:
    """Counts and logs them, and copies them to the dead-letter topic if there is one."""

    def __init__(self, rejections: Rejections, writer: Writer, topic: str | None) -> None:
        self._rejections, self._writer, self._topic = rejections, writer, topic
        self._rest_until = 0.0

    def report(self, records: Records, decoded: Decoded) -> None:
        for detail in decoded.bad_values:
            self._rejections.add("bad_value", f"{detail}, which is not a number. It counts as missing.")
        letters = []
        for index, (reason, detail) in decoded.problems.items():
            partition, offset = records.partitions[records.origins[index]], records.offsets[index]
            self._rejections.add(reason, f"Rejected the message in {partition} at offset {offset}: {detail}.")
            if self._topic and time.monotonic() >= self._rest_until:
                names = ("reason", "detail", "topic", "partition", "offset")
                facts = zip(names, (reason, detail[:500], *partition, offset), strict=True)
                headers = [(f"ratiowatch.{name}", str(fact).encode(errors="replace")) for name, fact in facts]
                key, value = records.key_of(records.raw[index]), records.values[index] or b""
                letters.append(
                    Message(self._topic, key and key[:10_000], value[:MAX_RECORD_BYTES], None, headers)
                )
        if letters:
            try:
                self._writer.write(letters)
            except KafkaFailure as error:
                self._rest_until = time.monotonic() + _REST_S
                problems.add("dead_letter", f"No messages go to {self._topic} for a minute: {error}")
