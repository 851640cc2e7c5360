"""Alerts in a terminal, as they come."""

from collections.abc import Sequence

from monitor.engine.alerts import Alert
from monitor.replay.wording import SEVERITY_STYLES, moment, say
from monitor.sinks.base import Sink


class Ticker(Sink):
    def send(self, alerts: Sequence[Alert]) -> None:
        for alert in alerts:
            firing = alert.status == "firing"
            label, style = (
                (alert.severity, SEVERITY_STYLES[alert.severity]) if firing else (alert.status, "green")
            )
            say(
                f"  {moment(alert.time, alert.event)}  ",
                (f"{label:<10}", style),
                (alert.key, "bold"),
                f"  {alert.summary}",
            )
