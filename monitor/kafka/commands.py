"""Carries operators' commands, through the control topic, to whichever worker owns the key.

The owner obeys, saves the key, and only then answers and deletes the command. So a crash at any point
leaves the command for the next owner, and the key remembers if it has obeyed it already.
"""

import logging
import time
from collections.abc import Callable, Sequence
from weakref import WeakValueDictionary

from monitor.control.commands import Command, Outcome
from monitor.control.desk import Desk, Ticket
from monitor.kafka.checkpoints import Checkpoints
from monitor.kafka.clients.base import Message, Writer
from monitor.kafka.directory import Answered, Directory, Posted
from monitor.kafka.formats import pack
from monitor.kafka.shards import Shards

log = logging.getLogger(__name__)

Obey = Callable[[Sequence[Command]], list[Outcome]]

_STALE_AFTER_S = 3600
_STALE = "It waited for over an hour, and the machine may have changed since."
_STORED = "Stored. It takes effect once the worker that owns the key is running and has caught up."


class Relay:
    def __init__(
        self,
        desk: Desk,
        obey: Obey,
        directory: Directory,
        writer: Writer,
        shards: Shards,
        checkpoints: Checkpoints,
        shard_count: int,
    ) -> None:
        self._desk, self._obey, self._directory, self._writer = desk, obey, directory, writer
        self._shards, self._checkpoints, self._shard_count = shards, checkpoints, shard_count
        self._pending: dict[str, Command] = {}
        self._tickets: WeakValueDictionary[str, Ticket] = WeakValueDictionary()
        """Those that a request to this worker is still waiting for."""

    def step(self, *, caught_up: bool) -> None:
        if tickets := self._desk.take():
            self._tickets.update({ticket.command.id: ticket for ticket in tickets})
            self._writer.write(self._record(t.command, Posted(t.command)) for t in tickets)
            for ticket in tickets:
                ticket.so_far = Outcome(ticket.command.key, "stored", _STORED)
        self._read_mail()
        due: dict[int, list[Command]] = {}
        for command in self._pending.values():
            # While a worker is behind, neither "present behaviour" nor "no such key" can be told.
            urgent = command.action in ("mute", "unmute") and command.key in self._shards
            if caught_up or urgent:
                due.setdefault(self._directory.home(command.key, self._shard_count), []).append(command)
        for number in due.keys() & self._shards.held.keys():
            self._carry_out(number, due[number])

    def _read_mail(self) -> None:
        while self._directory.mail:
            letter = self._directory.mail.popleft()
            if isinstance(letter, Posted):
                self._pending[letter.command.id] = letter.command
                continue
            self._pending.pop(letter.id, None)
            if ticket := self._tickets.pop(letter.id, None):
                ticket.set_result(letter.outcome)

    def _carry_out(self, number: int, commands: list[Command]) -> None:
        oldest = time.time() - _STALE_AFTER_S
        fresh = [c for c in commands if c.issued > oldest or c.action in ("mute", "unmute")]
        outcomes = dict(zip(fresh, self._obey(fresh), strict=True))
        if not self._checkpoints.save(self._shards.held[number]):
            return
        records = []
        for command in commands:
            outcome = outcomes.get(command) or Outcome(command.key, "failed", _STALE)
            if outcome.result == "failed":
                log.warning("Cannot %s %r: %s", command.action, command.key, outcome.detail)
            records += [self._record(command, Answered(command.id, outcome)), self._record(command, None)]
        self._writer.write(records)
        for command in commands:
            del self._pending[command.id]

    def _record(self, command: Command, letter: Posted | Answered | None) -> Message:
        return Message(
            self._directory.partition.topic,
            f"command/{command.id}".encode(),
            pack(letter) if letter else None,
            0,
        )
