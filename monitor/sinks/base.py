"""What every sink promises, and the group of sinks that a run writes to."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from monitor.engine.alerts import Alert

log = logging.getLogger(__name__)

Backlog = dict[str, list[Alert]]
"""Alerts that are not delivered yet, oldest first, by the name of the sink that owes them."""


class Sink:
    """Delivers each alert at least once, and one key's alerts in order. A replay repeats the same ids."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.failures = 0
        self.dropped = 0

    def send(self, alerts: Sequence[Alert]) -> None:
        """Take alerts without waiting for the network."""
        raise NotImplementedError

    def flush(self) -> list[Alert]:
        """Make what was delivered durable, and return the rest for the caller to save with its state."""
        return []

    def waiting(self) -> int:
        """How many alerts are not delivered yet."""
        return 0

    def adopt(self, firing: Sequence[Alert]) -> None:
        """Learn of incidents that an earlier run, or another worker, has already announced."""

    def release(self, keys: Collection[str]) -> None:
        """Forget these keys: another worker answers for them now."""

    def close(self) -> None:
        """Give waiting alerts a moment to leave, then stop. `flush` still works afterwards."""


class Sinks:
    """Several sinks as one."""

    def __init__(self, members: Sequence[Sink]) -> None:
        self.members = list(members)
        self._promised: Sequence[Alert] = ()

    def send(self, alerts: Sequence[Alert]) -> None:
        if alerts:
            for sink in self.members:
                sink.send(alerts)

    def flush(self) -> Backlog:
        """Call before saving state, and save the result with it."""
        return {sink.name: owed for sink in self.members if (owed := [*sink.flush(), *self._promised])}

    @contextmanager
    def owing(self, alerts: Sequence[Alert]) -> Iterator[None]:
        """Have `flush` count alerts that are about to be sent."""
        self._promised = alerts
        try:
            yield
        finally:
            self._promised = ()

    def restore(self, backlog: Mapping[str, Sequence[Alert]], firing: Sequence[Alert]) -> None:
        """Resume from a saved backlog, and the incidents that were open when it was saved."""
        for name in backlog.keys() - {sink.name for sink in self.members}:
            log.warning("Dropping %d undelivered alerts: sink %s is no longer set.", len(backlog[name]), name)
        for sink in self.members:
            sink.adopt(firing)
            if owed := backlog.get(sink.name):
                sink.send(owed)

    def release(self, keys: Collection[str]) -> None:
        for sink in self.members:
            sink.release(keys)

    def close(self) -> None:
        for sink in self.members:
            sink.close()
