"""What the loop needs from a store of state."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol, TypeVar

from monitor.sinks.base import Backlog

Position_contra = TypeVar("Position_contra", contravariant=True)


class KeyId(NamedTuple):
    equipment: str
    key: str


class KeyState(NamedTuple):
    equipment: str
    key: str
    blob: bytes | None
    """None deletes the key."""


class StateStore(Protocol[Position_contra]):
    def save(self, states: Iterable[KeyState], position: Position_contra, backlog: Backlog) -> None:
        """Durably save the keys that changed, the position they have reached and the alerts still owed."""
