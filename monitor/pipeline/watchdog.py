"""What needs the wall clock, and so only `run` does: silent incidents and the expiry of idle keys."""

import logging
import time
from dataclasses import dataclass

from msgspec.structs import replace

from monitor.engine.alerts import Alert, alert_id, rfc3339
from monitor.engine.results import State
from monitor.pipeline.fleet import Fleet
from monitor.pipeline.state import KeyId

log = logging.getLogger(__name__)

SILENT_INTERVALS = 30


@dataclass(slots=True)
class _Heard:
    events: int
    at: float
    quiet_s: float = 0.0
    idle_before_s: float = 0.0


class Watchdog:
    """Times how long each key has been quiet. The clock runs only while the source is caught up."""

    def __init__(self, fleet: Fleet, silent_after_s: float | None, expire_after_s: float | None) -> None:
        self._fleet = fleet
        self._silent_after_s = silent_after_s
        self._expire_after_s = expire_after_s
        self._heard: dict[KeyId, _Heard] = {}

    def check(self, waited_s: float) -> list[Alert]:
        """Return the alerts that fall due after `waited_s` more seconds of listening."""
        now, alerts, earlier = time.time(), [], self._heard
        self._heard = {}
        for equipment, monitor in self._fleet.monitors.items():
            status = monitor.status()
            columns = (status.events.tolist(), status.interval.tolist(), status.state.tolist())
            for key, events, interval, state in zip(status.keys, *columns, strict=True):
                key_id = KeyId(equipment, key)
                heard = earlier.get(key_id)
                if heard is None:
                    # Or regular deploys would keep a dead key for ever.
                    saved_events, saved_at = self._fleet.saved_at.pop(key_id, (events, now))
                    heard = _Heard(events, now, idle_before_s=now - saved_at if events == saved_events else 0)
                elif heard.events != events:
                    heard = _Heard(events, now)
                else:
                    heard.quiet_s += waited_s
                self._heard[key_id] = heard
                alerts += self._judge(key_id, heard, interval, state == State.OFF, now)
        return alerts

    def _judge(self, key_id: KeyId, heard: _Heard, interval: float, off: bool, now: float) -> list[Alert]:
        key, silence = key_id.key, self._fleet.silences.get(key_id)
        idle_s = heard.quiet_s and heard.quiet_s + heard.idle_before_s
        if self._expire_after_s is not None and idle_s >= self._expire_after_s:
            log.info("Key %r has been idle for keys.expire_after, and is forgotten", key)
            closing = self._fleet.expire(key_id)
            if silence:
                summary = f"{key} stayed silent, and is no longer watched."
                closing.append(replace(silence, status="accepted", time=_stamp(now), summary=summary))
            return closing
        if silence:
            if heard.events == silence.event:
                return []
            self._fleet.set_silence(key_id, None)
            summary = f"{key} is reporting again."
            return [
                replace(silence, status="resolved", time=_stamp(now), event=heard.events, summary=summary)
            ]
        if off or self._silent_after_s is None or not interval > 0:
            return []
        limit_s = max(SILENT_INTERVALS * interval, self._silent_after_s)
        if heard.quiet_s < limit_s:
            return []
        silence = Alert(
            id=alert_id(key, "silent", heard.events),
            status="firing",
            kind="silent",
            severity="warning",
            key=key,
            time=_stamp(now),
            onset=_stamp(heard.at),
            event=heard.events,
            onset_event=heard.events,
            score=heard.quiet_s / limit_s,
            summary=f"{key} has sent nothing for {heard.quiet_s:.0f} s; its usual gap is {interval:g} s.",
            channels=[],
        )
        self._fleet.set_silence(key_id, silence)
        return [silence]


def _stamp(epoch_s: float) -> str:
    return rfc3339(int(epoch_s * 1e6))
