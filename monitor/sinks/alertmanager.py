"""Prometheus Alertmanager, through its API v2."""

import time
from collections.abc import Collection, Sequence
from typing import Any

import msgspec

from monitor.durations import parse_duration
from monitor.endpoint import Endpoint
from monitor.engine.alerts import Alert, rfc3339
from monitor.sinks.config import AlertmanagerConfig
from monitor.sinks.remote import RemoteSink

_LASTS_RESENDS = 10
"""A firing alert outlasts a restart of the daemon, yet ends by itself if the daemon never comes back."""
_CLOCK_SKEW_S = 5.0


class AlertmanagerSink(RemoteSink):
    """Keeps each open incident firing by sending it again and again, as Prometheus does."""

    batch_size = 200

    def __init__(self, name: str, config: AlertmanagerConfig) -> None:
        self._endpoint = Endpoint(config)
        self._fixed_labels = config.labels
        self._resend_s = parse_duration(config.resend_every)
        self._resend_at = 0.0
        self._firing: dict[str, Alert] = {}
        super().__init__(name)

    def adopt(self, firing: Sequence[Alert]) -> None:
        with self._changed:
            self._firing.update((alert.id, alert) for alert in firing)
            self._resend_at = 0.0

    def release(self, keys: Collection[str]) -> None:
        with self._changed:
            super().release(keys)
            self._firing = {name: alert for name, alert in self._firing.items() if alert.key not in keys}

    def deliver(self, alerts: list[Alert]) -> None:
        with self._changed:
            shown: dict[str, Alert | None] = {alert.id: self._firing.get(alert.id) for alert in alerts}
        entries = []
        for alert in alerts:
            # Labels are the identity, so a new kind or severity has to end the entry that had the old.
            if (before := shown[alert.id]) and self._labels(before) != self._labels(alert):
                entries.append(self._entry(before, firing=False))
            entries.append(self._entry(alert, firing=alert.status == "firing"))
            shown[alert.id] = alert if alert.status == "firing" else None
        self._post(entries)
        with self._changed:
            unreleased = {alert.id for alert in self._queue} if alerts else set()
            for name, latest in shown.items():
                self._firing.pop(name, None)
                if latest and name in unreleased:
                    self._firing[name] = latest
            due = []
            if time.monotonic() >= self._resend_at:
                self._resend_at = time.monotonic() + self._resend_s
                due = list(self._firing.values())
        self._post([self._entry(alert, firing=True) for alert in due])

    def _post(self, entries: list[dict[str, Any]]) -> None:
        for start in range(0, len(entries), 500):
            self._endpoint.call("/api/v2/alerts", msgspec.json.encode(entries[start : start + 500]))

    def _labels(self, alert: Alert) -> dict[str, str]:
        own = {"key": alert.key, "kind": alert.kind, "severity": alert.severity, "incident": alert.id}
        return {"alertname": "Ratiowatch", **self._fixed_labels, **own}

    def _entry(self, alert: Alert, *, firing: bool) -> dict[str, Any]:
        # Both come from our clock, never from event time: an end in the past means resolved, and an old
        # start skips the wait for grouping. On a resend, Alertmanager keeps the earliest start.
        start = time.time() - (0 if firing else _CLOCK_SKEW_S)
        end = start + (_LASTS_RESENDS * self._resend_s if firing else 0)
        return {
            "labels": self._labels(alert),
            "annotations": {
                "summary": alert.summary,
                "channels": ", ".join(channel.name for channel in alert.channels),
                "score": f"{alert.score:.3g}",
                "onset": alert.onset or "",
                "status": alert.status,
            },
            "startsAt": rfc3339(int(start * 1e6)),
            "endsAt": rfc3339(int(end * 1e6)),
        }
