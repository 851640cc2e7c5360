"""The `sinks` section of the config."""

from msgspec import Struct, field

from monitor.durations import parse_duration
from monitor.endpoint import EndpointConfig
from monitor.errors import UserError
from monitor.kafka.config import Connection, Topic


class LogSinkConfig(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class FileSinkConfig(Struct, frozen=True, forbid_unknown_fields=True):
    path: str


class KafkaSinkConfig(Struct, frozen=True, forbid_unknown_fields=True):
    topic: Topic
    connection: Connection | None = None
    """By default, the source's."""


class AlertmanagerConfig(EndpointConfig, frozen=True, kw_only=True):
    labels: dict[str, str] = field(default_factory=dict)
    resend_every: str = "1m"

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_duration(self.resend_every)
        for name in self.labels:
            if not (name.isascii() and name.isidentifier()):
                raise UserError(f"the label name {name!r} must be made of letters, digits and '_'")


class SinkConfig(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """One entry of the list, naming exactly one kind of sink."""

    log: LogSinkConfig | None = None
    file: FileSinkConfig | None = None
    kafka: KafkaSinkConfig | None = None
    alertmanager: AlertmanagerConfig | None = None
    webhook: EndpointConfig | None = None

    def __post_init__(self) -> None:
        if len(self._named()) != 1:
            kinds = ", ".join(self.__struct_fields__)
            raise UserError(f"each sink must name exactly one of {kinds}, such as `- log: {{}}`")

    def _named(self) -> list[str]:
        return [kind for kind in self.__struct_fields__ if getattr(self, kind) is not None]

    @property
    def kind(self) -> str:
        return self._named()[0]
