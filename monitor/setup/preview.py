"""What `check` prints: a sample, as the daemon would read it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np

from monitor.config.schema import Config
from monitor.errors import UserError
from monitor.kafka.clients.base import Records
from monitor.messages.decoder import Decoder
from monitor.messages.rows import Rows
from monitor.pipeline.source import Batch
from monitor.replay.wording import say
from monitor.terminal import counted, listed

_SHOWN = 3
_SHOWN_VALUES = 12
_SHOWN_BYTES = 200


def preview_rows(batch: Batch, channels: Sequence[str]) -> None:
    say((f"The first {counted(len(batch), 'row')}, of {counted(batch.keys.n_unique(), 'machine')}", "bold"))
    for row in range(min(_SHOWN, len(batch))):
        _say_event(
            batch.keys[row], None if batch.times is None else batch.times[row], channels, batch.values[row]
        )
    _say_absent(channels, compress(channels, map(np.any, np.isfinite(batch.values).T)))


def preview_messages(records: Records, config: Config) -> None:
    decoded = Decoder(config).decode(records)
    for rows in decoded.rows:
        kind = f" ({rows.equipment})" if config.equipment else ""
        read = counted(len(rows), "reading" if rows.tags else "event")
        machines = counted(len(set(rows.keys)), "machine")
        say((f"{read} of {machines}{kind}, from {counted(len(records), 'message')}", "bold"))
        _preview_kind(rows, config.kinds()[rows.equipment].events.watched(), records)
    reasons = Counter(problem.reason for problem in decoded.problems.values())
    for reason, (index, problem) in {entry[1].reason: entry for entry in decoded.problems.items()}.items():
        say(
            (f"{counted(reasons[reason], 'message')} would be rejected", "bold yellow"), f": {problem.detail}"
        )
        _say_message(records, index)
    if decoded.bad_values:
        count = counted(len(decoded.bad_values), "value")
        say((f"{count} would count as missing", "bold yellow"), f": {decoded.bad_values[0]}")
    if not decoded.rows:
        raise UserError("No message of the sample gives an event. Compare `events` with the messages.")


def _preview_kind(rows: Rows, channels: Sequence[str], records: Records) -> None:
    for row in range(max(0, len(rows) - _SHOWN), len(rows)):
        _say_message(records, rows.messages[row])
        _say_event(
            rows.keys[row], rows.times[row], [rows.tags[row]] if rows.tags else channels, rows.values[row]
        )
    known = np.isfinite(rows.values)
    _say_absent(
        channels, compress(rows.tags, known[:, 0]) if rows.tags else compress(channels, map(np.any, known.T))
    )


def _say_message(records: Records, index: int) -> None:
    message = records.values[index] or b""
    say(
        (
            "  " + message[:_SHOWN_BYTES].decode(errors="replace") + "..." * (len(message) > _SHOWN_BYTES),
            "dim",
        )
    )


def _say_event(
    key: str, time: np.datetime64 | None, channels: Sequence[str], values: Sequence[float]
) -> None:
    when = "no time" if time is None or np.isnat(time) else np.datetime_as_string(time, "ms", "UTC")
    pairs = (
        f"{name}={f'{value:.10g}' if np.isfinite(value) else 'missing'}"
        for name, value in zip(channels, values, strict=True)
    )
    say("  -> ", (key, "bold"), f"  {when}  {listed(pairs, _SHOWN_VALUES)}")


def _say_absent(channels: Sequence[str], seen: Iterable[str]) -> None:
    if absent := sorted(set(channels).difference(seen), key=channels.index):
        say(
            ("No value in the sample", "bold yellow"),
            f": {listed(absent, _SHOWN_VALUES)}. Check the spelling.",
        )
