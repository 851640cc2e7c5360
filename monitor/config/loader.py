"""Reads a config file."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import msgspec
import yaml

from monitor.config.schema import Config
from monitor.errors import UserError
from monitor.kafka.config import KafkaSourceConfig
from monitor.validation import convert

MAX_BYTES = 1 << 20
_MAX_DEPTH = 30
_MAX_VALUES = 50_000
_MAX_DIGITS = 100


class _Loader(yaml.SafeLoader):
    """Refuses what YAML would accept in silence or at great cost: a repeated setting, and runaway nesting."""

    def __init__(self, stream: bytes) -> None:
        super().__init__(stream)
        self._sizes: dict[int, int] = {}
        self._depth = self._values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        is_alias, before = self.check_event(yaml.AliasEvent), self._values
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise UserError(f"Settings are nested more than {_MAX_DEPTH} deep.")
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if is_alias and id(node) not in self._sizes:
            raise UserError(f"The value on line {node.start_mark.line + 1} holds an alias of itself.")
        self._values += self._sizes[id(node)] if is_alias else 1
        if self._values > _MAX_VALUES:
            raise UserError(f"It holds more than {_MAX_VALUES:,} values once its aliases are expanded.")
        self._sizes[id(node)] = self._values - before
        if node.tag.endswith(":int") and len(node.value) > _MAX_DIGITS:
            raise UserError(f"The number on line {node.start_mark.line + 1} has too many digits.")
        if isinstance(node, yaml.MappingNode):
            _refuse_repeats(node)
        return node


def _refuse_repeats(mapping: yaml.CollectionNode) -> None:
    seen: set[Hashable] = set()
    for name, _ in mapping.value:
        if isinstance(name, yaml.ScalarNode):
            if name.value in seen:
                raise UserError(f"{name.value} is set again on line {name.start_mark.line + 1}. Keep one.")
            seen.add(name.value)


def load_config(path: Path) -> Config:
    try:
        with path.open("rb") as file:
            return parse_config(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def kafka_source(path: Path | None, **options: object) -> KafkaSourceConfig:
    """Return the Kafka source of a config, or else a local broker's, with the `options` that are set."""
    settings = {"bootstrap_servers": "127.0.0.1:9092", "topics": ["sensors"]}
    if path:
        if not ((source := load_config(path).source) and source.kafka):
            raise UserError(f"{path} has no source.kafka.")
        settings = msgspec.to_builtins(source.kafka)
    return convert(settings | {name: value for name, value in options.items() if value}, KafkaSourceConfig)


def parse_config(text: bytes) -> Config:
    if len(text) > MAX_BYTES:
        raise UserError("It is larger than 1 MB. Is it a config file?")
    try:
        data = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        # YAML's own message quotes the line, which may hold a password.
        mark = error.problem_mark
        where = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise UserError(f"It is not valid YAML{where}: {error.problem}.") from None
    except UserError:
        raise
    except (yaml.YAMLError, ValueError, OverflowError, LookupError, AttributeError) as error:
        raise UserError(f"It is not valid YAML: {str(error).splitlines()[0]}.") from None
    return convert({} if data is None else data, Config)
