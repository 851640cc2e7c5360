"""What has happened to a key: the part of its state that the compiled loops never see."""

from typing import Literal

from msgspec import Struct

from monitor.engine.alerts import Alert

Topic = Literal["episode", "stuck", "missing", "drift", "unsteady_reference", "recurring", "second_opinion"]
"""A key has at most one open alert on each."""


class Episode(Struct):
    """A change in progress. Lists have one entry per channel."""

    onset_event: int
    onset_time: int | None
    opened_event: int
    before: list[float]
    channel: int
    size: float
    steady_since: int
    steady_state: list[list[float]] = []
    """Each channel's distance from normal, then its spread, at `steady_since`."""
    allowed_events: int = 0
    """If it repeats earlier ones: how long it may last unannounced, and below, how large it may be."""
    allowed_size: float = 0.0
    timely: bool = False
    """It came when its cycle said it would."""


class PastEpisode(Struct, array_like=True):
    onset_time: int | None
    onset_event: int
    timely: bool
    events: int
    channel: int
    size: float


class Model(Struct):
    """All that a key has learned in one operating mode, with the history it learned from."""

    counters: list[int]
    channels: bytes
    groups: bytes
    history: bytes
    marks: bytes
    profiles: bytes


class Mode(Struct):
    """An operating mode that is set aside."""

    label: int
    model: Model


class Story(Struct):
    open: dict[Topic, Alert] = {}
    episode: Episode | None = None
    last_closed_event: int = 0
    past: list[PastEpisode] = []
    modes: list[Mode] = []
    untimed: list[int] = []
    """Channels whose cycle has slipped, and is no longer relied on."""
    pinned: Model | None = None
    label: int = 0
    """The mode that the model belongs to. It outlasts a spell of being off."""
