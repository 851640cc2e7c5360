"""An incident or a notice, from its first alert to its latest."""

from dataclasses import dataclass
from datetime import datetime
from typing import get_args

from monitor.engine.alerts import Alert, Severity

SEVERITIES: tuple[Severity, ...] = get_args(Severity)


@dataclass(slots=True)
class Episode:
    first: Alert
    latest: Alert

    @property
    def open(self) -> bool:
        return self.latest.status == "firing"

    @property
    def gravity(self) -> int:
        """0 for a notice, 1 for a warning, 2 if critical."""
        return SEVERITIES.index(self.latest.severity)

    def rank(self) -> tuple[int, bool]:
        return self.gravity, self.open

    def places(self, timed: bool) -> tuple[float, float, float | None]:
        """Where it began, was detected and ended (None while open) on a chart's axis."""
        first, latest = self.first, self.latest
        return (
            place(first.onset if timed else None, first.onset_event),
            place(first.time if timed else None, first.event),
            None if self.open else place(latest.time if timed else None, latest.event),
        )


def follow(opened: dict[str, Episode], alert: Alert) -> Episode:
    """Return the alert's episode, and keep `opened`, by id, up to date. In a new one, `first` is `alert`."""
    episode = opened.setdefault(alert.id, Episode(alert, alert))
    episode.latest = alert
    if not episode.open:
        del opened[alert.id]
    return episode


def place(time: str | None, event: int) -> float:
    """Epoch milliseconds, or the event's number if it has no time."""
    return round(datetime.fromisoformat(time).timestamp() * 1e6) // 1000 if time else event
