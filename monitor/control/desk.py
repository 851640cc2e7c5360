"""Hands commands from the web server's threads to the loop's."""

from collections.abc import Sequence
from concurrent.futures import Future, wait
from queue import SimpleQueue

from monitor.control.commands import Command, Outcome

_WAIT_S = 8.0
_BUSY = "The monitor is starting, busy or cut off from its source. Nothing changed; try again."
_UNCONFIRMED = "It was not confirmed, but may yet take effect. Look at the status page."


class Ticket(Future[Outcome]):
    def __init__(self, command: Command) -> None:
        super().__init__()
        self.command = command
        self.so_far = Outcome(command.key, "failed", _UNCONFIRMED)
        """What to report if the result does not come in time."""


class Desk:
    def __init__(self) -> None:
        self._waiting: SimpleQueue[Ticket] = SimpleQueue()

    def submit(self, commands: Sequence[Command]) -> list[Outcome]:
        """Wait for the outcomes. A command that the loop does not take soon is withdrawn."""
        tickets = [Ticket(command) for command in commands]
        for ticket in tickets:
            self._waiting.put(ticket)
        wait(tickets, _WAIT_S)
        return [_outcome(ticket) for ticket in tickets]

    def take(self) -> list[Ticket]:
        tickets = [self._waiting.get() for _ in range(self._waiting.qsize())]
        return [ticket for ticket in tickets if ticket.set_running_or_notify_cancel()]


def _outcome(ticket: Ticket) -> Outcome:
    if ticket.cancel():
        return Outcome(ticket.command.key, "failed", _BUSY)
    return ticket.result() if ticket.done() else ticket.so_far
