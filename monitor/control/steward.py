"""Carries out commands on the keys of this process, and keeps muted keys' alerts from the sinks."""

import logging
import time
from collections.abc import Callable, Sequence
from math import inf

from msgspec.structs import replace

from monitor.control.commands import Command, Orders, Outcome, Window
from monitor.engine.alerts import Alert, rfc3339
from monitor.pipeline.fleet import Fleet

log = logging.getLogger(__name__)

_MAX_WINDOWS = 50
_REMEMBERED = 20


class Steward:
    """`emit` takes the engine's alerts; `announce` takes those that only the sinks need to hear."""

    def __init__(
        self,
        fleet: Fleet,
        emit: Callable[[Sequence[Alert]], None],
        announce: Callable[[Sequence[Alert]], None],
    ) -> None:
        self._fleet, self._emit, self._announce = fleet, emit, announce

    def audible(self, alerts: Sequence[Alert]) -> list[Alert]:
        return [alert for alert in alerts if not self._fleet.is_muted(alert.key)]

    def obey(self, commands: Sequence[Command]) -> list[Outcome]:
        outcomes = [self._obey(command) for command in commands]
        self.review()
        return outcomes

    def _obey(self, command: Command) -> Outcome:
        fleet, key = self._fleet, command.key
        if (key_id := fleet.find(key)) is None:
            return Outcome(key, "failed", "There is no such key.")
        monitor, orders = fleet.monitors[key_id.equipment], fleet.orders.get(key) or Orders()
        if command in orders.obeyed:
            return Outcome(key, "done", "Done.")
        if command.window and len(orders.windows) >= _MAX_WINDOWS:
            return Outcome(key, "failed", f"It has {_MAX_WINDOWS} mutes already. Unmute it to clear them.")
        alerts = []
        with fleet.lock:
            if command.window:
                orders.windows = [*orders.windows, command.window]
                detail = f"Muted from {_stamp(command.window.start)} to {_stamp(command.window.end)}."
            elif command.action == "unmute":
                orders.windows, detail = [], "Not muted, now or later."
            elif command.action == "accept":
                alerts, detail = monitor.accept(key), "Its present behaviour is now normal."
            else:
                alerts, detail = monitor.relearn(key), "Learning again."
            orders.obeyed = [*orders.obeyed, command][-_REMEMBERED:]
            fleet.orders[key] = orders
        fleet.touch(key)
        fleet.review_at = 0.0
        log.info("An operator's command to %s %r: %s", command.action, key, detail)
        self._emit(alerts)
        return Outcome(key, "done", detail)

    def review(self) -> None:
        """Begin and end the mutes that are due.

        Receivers repeat a page until it is resolved, so a mute resolves what is open, and its end fires
        what is open then.
        """
        fleet, now = self._fleet, time.time()
        if now < fleet.review_at:
            return
        changed: dict[str, Window | None] = {}
        fleet.review_at = inf
        with fleet.lock:
            for key, orders in fleet.orders.items():
                orders.windows = [window for window in orders.windows if window.end > now]
                for window in orders.windows:
                    fleet.review_at = min(fleet.review_at, window.start if window.start > now else window.end)
                active = [window for window in orders.windows if window.start <= now]
                if bool(active) != orders.muted:
                    orders.muted = bool(active)
                    changed[key] = max(active, key=lambda window: window.end, default=None)
                    fleet.touch(key)
        opened = fleet.open_alerts(muted_too=True) if changed else []
        self._announce(
            [_as_heard(alert, changed[alert.key], now) for alert in opened if alert.key in changed]
        )


def _as_heard(alert: Alert, mute: Window | None, now: float) -> Alert:
    if mute is None:
        return alert
    summary = f"{alert.summary.removesuffix('.')}; an operator muted it until {_stamp(mute.end)}."
    return replace(alert, status="resolved", time=_stamp(now), summary=summary)


def _stamp(epoch_s: float) -> str:
    return rfc3339(int(epoch_s) * 1_000_000)
