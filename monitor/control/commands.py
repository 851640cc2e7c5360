"""What an operator asks for, and what a key remembers of it. Times are epoch seconds."""

import time
import uuid
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from monitor.durations import parse_duration
from monitor.errors import UserError

Action = Literal["accept", "relearn", "mute", "unmute"]
Moment = Annotated[datetime, Meta(tz=True, description="a time with its zone, such as 2026-03-01T06:00:00Z")]

MAX_KEYS = 1000
_LONGEST_AHEAD_S = 366 * 86_400


class Window(Struct, frozen=True):
    start: float
    end: float
    reason: str


class Command(Struct, frozen=True):
    id: str
    action: Action
    key: str
    issued: float
    window: Window | None = None


class Orders(Struct):
    """Saved with the key."""

    windows: list[Window] = []
    muted: bool = False
    """Whether the sinks are being kept from the key's alerts."""
    obeyed: list[Command] = []
    """The latest commands, so that one which is delivered again is not obeyed again."""


class Outcome(Struct, frozen=True):
    key: str
    result: Literal["done", "stored", "failed"]
    detail: str


class Request(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The body of a POST to /api/commands."""

    action: Action
    keys: Annotated[list[Annotated[str, Meta(max_length=2000)]], Meta(min_length=1, max_length=MAX_KEYS)]
    start: Moment | None = None
    end: Moment | None = None
    duration: str | None = None
    reason: Annotated[str, Meta(max_length=200)] = ""

    def commands(self) -> list[Command]:
        now = time.time()
        if self.action != "mute" and (self.start or self.end or self.duration or self.reason):
            raise UserError(f"Only a mute has times and a reason. Leave them out of {self.action}.")
        window = self._window(now) if self.action == "mute" else None
        return [Command(uuid.uuid4().hex, self.action, key, now, window) for key in dict.fromkeys(self.keys)]

    def _window(self, now: float) -> Window:
        start = self.start.timestamp() if self.start else now
        if bool(self.end) == bool(self.duration):
            raise UserError("A mute needs either a duration, such as 2h, or an end.")
        end = self.end.timestamp() if self.end else start + parse_duration(self.duration or "")
        if end <= max(start, now):
            raise UserError("A mute must end after it starts, and in the future.")
        if end > now + _LONGEST_AHEAD_S:
            raise UserError("A mute must end within a year.")
        return Window(max(start, now), end, self.reason)
