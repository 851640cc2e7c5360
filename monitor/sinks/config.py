"""The `sinks` section of the config."""

from msgspec import Struct

from monitor.errors import UserError


class LogSinkConfig(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class FileSinkConfig(Struct, frozen=True, forbid_unknown_fields=True):
    path: str


class SinkConfig(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """One entry of the list, naming exactly one kind of sink."""

    log: LogSinkConfig | None = None
    file: FileSinkConfig | None = None

    def __post_init__(self) -> None:
        kinds = self.__struct_fields__
        if sum(getattr(self, kind) is not None for kind in kinds) != 1:
            raise UserError(f"each sink must name exactly one of {', '.join(kinds)}, such as `- log: {{}}`")
