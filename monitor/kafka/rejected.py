"""Accounts for the records that cannot be used."""

from monitor.kafka.clients.base import MAX_RECORD_BYTES, KafkaFailure, Message, Records, Writer, problems
from monitor.messages.decoder import Decoded
from monitor.pipeline.rejections import Rejections


def report(
    records: Records, decoded: Decoded, rejections: Rejections, writer: Writer, topic: str | None
) -> None:
    """Count and log what was unusable, and copy it to the dead-letter topic if there is one."""
    for detail in decoded.bad_values:
        rejections.add("bad_value", f"{detail}, which is not a number. It counts as missing.")
    letters = []
    for index, (reason, detail) in decoded.problems.items():
        partition, offset = records.partitions[records.origins[index]], records.offsets[index]
        rejections.add(reason, f"Rejected the message in {partition} at offset {offset}: {detail}.")
        if topic:
            facts = {
                "reason": reason,
                "detail": detail[:500],
                "topic": partition.topic,
                "partition": partition.number,
                "offset": offset,
            }
            headers = [
                (f"ratiowatch.{name}", str(fact).encode(errors="replace")) for name, fact in facts.items()
            ]
            key, value = records.key_of(records.raw[index]), records.values[index] or b""
            letters.append(Message(topic, key and key[:10_000], value[:MAX_RECORD_BYTES], None, headers))
    if letters:
        try:
            writer.write(letters)
        except KafkaFailure as error:
            problems.add("dead_letter", f"Cannot write {len(letters)} messages to {topic}: {error}")
