"""The alert, as every sink writes it."""

from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from typing import Literal

from msgspec import Struct

Status = Literal["firing", "resolved", "accepted"]
Severity = Literal["info", "warning", "critical"]
Kind = Literal[
    "change",
    "spike",
    "stuck",
    "missing",
    "limit",
    "silent",
    "drift",
    "unsteady_reference",
    "recurring",
    "second_opinion",
]


class ChannelShare(Struct, frozen=True):
    """One channel's part in an incident. Levels are in the channel's units, and None where it has none."""

    name: str
    share: float
    before: float | None
    after: float | None


class Alert(Struct, frozen=True, kw_only=True):
    """One step in the life of an incident or a notice. All its steps share an `id`.

    `time` and `onset` are RFC 3339, or None for events without timestamps. `event` and `onset_event`
    name the same two moments by counting the key's events from 1.
    """

    id: str
    status: Status
    kind: Kind
    severity: Severity
    key: str
    time: str | None
    onset: str | None
    event: int
    onset_event: int
    score: float
    summary: str
    channels: list[ChannelShare]


def alert_id(key: str, kind: str, discriminator: object) -> str:
    """An id that depends on nothing but its arguments, so that a replay repeats it."""
    return blake2b(repr((key, kind, discriminator)).encode(), digest_size=8).hexdigest()


def rfc3339(epoch_microseconds: int) -> str:
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=int(epoch_microseconds))
    return moment.isoformat().replace("+00:00", "Z")
