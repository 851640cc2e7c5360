"""Every setting of the config file, with its type, range and default."""

from collections import Counter
from typing import Annotated, Literal
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Meta, Struct, field

from monitor.durations import parse_duration
from monitor.engine.settings import MAX_CHANNELS, DetectorSettings
from monitor.errors import UserError
from monitor.kafka.config import KafkaSourceConfig
from monitor.pipeline.source import DEFAULT
from monitor.secrets import Secret
from monitor.sinks.config import LogSinkConfig, SinkConfig
from monitor.timestamps import TIME_FORMATS
from monitor.validation import suggest

Duration = Annotated[str, Meta(description="a duration such as 30s, 15m or 7d")]


class Section(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    def seconds(self, name: str) -> float | None:
        """Return a duration setting in seconds, or None if it is `never`."""
        text = getattr(self, name)
        try:
            return None if text == "never" else parse_duration(text)
        except UserError as error:
            raise UserError(f"{name}: {error}") from None


class FileSourceConfig(Section, frozen=True):
    path: str
    follow: bool = True


class SourceConfig(Section, frozen=True):
    file: FileSourceConfig | None = None
    kafka: KafkaSourceConfig | None = None

    def __post_init__(self) -> None:
        kinds = self.__struct_fields__
        if sum(getattr(self, kind) is not None for kind in kinds) != 1:
            raise UserError(f"name exactly one of {', '.join(kinds)}")


Label = str | int | bool


class TagsConfig(Section, frozen=True):
    """For a feed with one reading in each message. The channels are then the names of tags."""

    name: str = "tag"
    value: str = "value"
    quality: str | None = None
    good: list[Label] = field(default_factory=lambda: [192, "good", True])
    every: Duration = "1s"
    stale_after: Duration = "5m"

    def __post_init__(self) -> None:
        if self.seconds("every") is None:
            raise UserError("every must be a duration such as 1s")
        self.seconds("stale_after")


class EventsConfig(Section, frozen=True):
    """Which fields or columns hold what, and how they are spelled."""

    key: str | None = None
    time: str | None = None
    mode: str | None = None
    channels: Annotated[list[str], Meta(max_length=MAX_CHANNELS)] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    time_format: str = "auto"
    timezone: str = "UTC"
    decimal: Literal["auto", "point", "comma"] = "auto"
    topics: list[str] = field(default_factory=list)
    match: dict[str, Label | list[Label]] = field(default_factory=dict)
    tags: TagsConfig | None = None

    def __post_init__(self) -> None:
        used = Counter(name for name in (self.key, self.time, self.mode, *self.channels) if name is not None)
        if twice := [name for name, count in used.items() if count > 1]:
            raise UserError(f"{twice[0]!r} is named twice among key, time, mode and channels. Name it once")
        if self.time_format not in TIME_FORMATS and "%" not in self.time_format:
            raise UserError(
                f"time_format {self.time_format!r} is unknown. {suggest(self.time_format, TIME_FORMATS)} "
                "A pattern such as '%d.%m.%Y %H:%M' also works"
            )
        try:
            if self.timezone != "UTC":  # which needs no time zone database
                ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise UserError(
                f"timezone {self.timezone!r} is unknown. Use a name such as Europe/Berlin"
            ) from None

    def watched(self) -> list[str]:
        return [channel for channel in self.channels if channel not in self.ignore]


class Equipment(Section, frozen=True):
    """One kind of equipment: machines that share their channels and their settings."""

    events: EventsConfig = EventsConfig()
    detector: DetectorSettings = DetectorSettings()
    baseline: str | None = None


class StateConfig(Section, frozen=True):
    path: str | None = None
    """The SQLite file of a file source. By default it lies beside the config, and is named after it."""
    checkpoint_every: Duration = "30s"

    def __post_init__(self) -> None:
        if self.seconds("checkpoint_every") is None:
            raise UserError("checkpoint_every must be a duration such as 30s")


class KeysConfig(Section, frozen=True):
    limit: Annotated[int, Meta(ge=1)] = 50_000
    silent_after: Duration = "1m"
    """The least silence that is an incident, however fast a key reports: collectors send in bursts."""
    expire_after: Duration = "30d"

    def __post_init__(self) -> None:
        self.seconds("silent_after")
        self.seconds("expire_after")


class HttpConfig(Section, frozen=True):
    listen: Annotated[str, Meta(description="an address such as 127.0.0.1:9464")] = "127.0.0.1:9464"
    metric_keys: Annotated[int, Meta(ge=0)] = 1000
    token: Secret | None = None
    """Operators' commands need it, and are off without one."""

    def __post_init__(self) -> None:
        self.address()

    def read_token(self) -> str | None:
        token = None if self.token is None else self.token.read()
        if token is not None and not (len(token) >= 16 and token.isascii() and token.isprintable()):
            raise UserError("http.token must be 16 or more ASCII characters. Make one: openssl rand -hex 16")
        return token

    def address(self) -> tuple[str, int]:
        try:
            parts = urlsplit(f"//{self.listen}")
            if parts.hostname and parts.port is not None:
                return parts.hostname, parts.port
        except ValueError:
            pass
        raise UserError(
            f"listen is {self.listen!r}, but must be a host and a port, such as 127.0.0.1:9464 "
            "for this machine only or 0.0.0.0:9464 for every network"
        )


class Config(Equipment, frozen=True):
    source: SourceConfig | None = None
    equipment: dict[str, Equipment] = field(default_factory=dict)
    sinks: list[SinkConfig] = field(default_factory=lambda: [SinkConfig(log=LogSinkConfig())])
    state: StateConfig = StateConfig()
    keys: KeysConfig = KeysConfig()
    http: HttpConfig = HttpConfig()

    def __post_init__(self) -> None:
        if self.equipment and self._only_kind() != Equipment():
            raise UserError(
                "With `equipment`, move events, detector and baseline under each kind of equipment"
            )
        if slashed := [name for name in self.equipment if "/" in name]:
            raise UserError(f"The equipment name {slashed[0]!r} must not hold a '/'")
        if self.source:
            self._check_topics(self.source.kafka.topics if self.source.kafka else [])

    def _check_topics(self, topics: list[str]) -> None:
        for events in (kind.events for kind in self.kinds().values()):
            if not topics and (events.topics or events.match or events.tags):
                raise UserError("events.topics, events.match and events.tags are for a Kafka source only")
            if unread := [topic for topic in events.topics if topic not in topics]:
                raise UserError(f"events.topics names {unread[0]!r}. Add it to source.kafka.topics too")
        if looped := [sink.kafka.topic for sink in self.sinks if sink.kafka and sink.kafka.topic in topics]:
            raise UserError(f"Alerts go to {looped[0]}, so it cannot be one of source.kafka.topics")

    def kinds(self) -> dict[str, Equipment]:
        return self.equipment or {DEFAULT: self._only_kind()}

    def _only_kind(self) -> Equipment:
        return Equipment(events=self.events, detector=self.detector, baseline=self.baseline)
