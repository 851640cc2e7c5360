"""The alert, as every sink writes it."""

from typing import Literal

from msgspec import Struct

Status = Literal["firing", "resolved", "accepted"]
Severity = Literal["info", "warning", "critical"]
Kind = Literal["change", "spike", "stuck", "missing", "limit", "silent", "drift", "unsteady_reference"]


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
