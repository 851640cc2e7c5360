"""Prometheus metrics. They are read from the loop at each scrape, so they cost nothing per event."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from typing import Any, get_args

import numpy as np
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric, Sample
from prometheus_client.registry import Collector

from monitor.engine.alerts import Alert, Severity
from monitor.engine.results import FleetStatus, State
from monitor.pipeline.loop import Loop
from monitor.pipeline.rejections import Rejections

Samples = Iterable[tuple[Sequence[str], float]]

_CHANNELS_PER_ALERT = 5

# metric: (field of FleetStatus, help)
_PER_KEY = {
    "key_state": ("state", "0 learning, 1 normal, 2 incident, 3 off."),
    "key_change_score_ratio": ("change_score", "The change score as a fraction of its threshold."),
    "key_novelty_score_ratio": ("novelty_score", "The novelty score as a fraction of its threshold."),
    "key_events_to_learn": ("events_to_learn", "Events still needed before the first verdict."),
    "key_bandwidth": ("bandwidth", "The kernel bandwidth that the latest tuning chose."),
    "key_ridge": ("ridge", "The ridge penalty that the latest tuning chose."),
    "key_events_total": ("events", "Events of this key."),
    "key_out_of_order_events_total": ("out_of_order", "Events stamped no later than the one before."),
    "key_retunes_total": ("retunes", "Re-tunes of this key."),
}


def family(name: str, help_text: str, labels: Sequence[str], samples: Samples) -> Metric:
    """Return the metric ``ratiowatch_<name>``: a counter if the name ends in ``_total``, or else a gauge."""
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    metric = kind(f"ratiowatch_{name}", help_text, labels=labels)
    for label_values, value in samples:
        metric.add_metric(label_values, value)
    return metric


class LoopCollector(Collector):
    """At most `max_keys` keys get series of their own, those with an open alert first."""

    def __init__(
        self,
        loop: Loop[Any],
        rejections: Rejections,
        max_keys: int,
        saved_at: Callable[[], float | None] | None = None,
    ) -> None:
        self._saved_at = saved_at or (lambda: loop.checkpoint_time)
        self._loop = loop
        self._rejections = rejections
        self._max_keys = max_keys

    def collect(self) -> Iterator[Metric]:
        yield from self._daemon()
        fleet = self._loop.fleet
        with fleet.lock:
            statuses = {equipment: monitor.status() for equipment, monitor in fleet.monitors.items()}
            alerts = [(equipment, a) for equipment, m in fleet.monitors.items() for a in m.open_alerts()]
            alerts += [(key_id.equipment, alert) for key_id, alert in fleet.silences.items()]
            muted = sum(orders.muted for orders in fleet.orders.values())
        yield family("muted_keys", "Keys whose alerts an operator is holding back.", [], [([], muted)])
        yield from self._fleet(statuses, alerts)
        yield from self._keys(statuses, alerts)

    def _daemon(self) -> Iterator[Metric]:
        loop = self._loop
        events = [([equipment], count) for equipment, count in loop.events.items()]
        yield family("events_total", "Events judged.", ["equipment"], events)
        yield family("alerts_total", "Alerts sent.", ["kind", "status"], dict(loop.alerts).items())
        rejected = [([reason], count) for reason, count in dict(self._rejections.counts).items()]
        yield family("rejected_total", "Rows, messages and values that were unusable.", ["reason"], rejected)
        yield family("caught_up", "1 unless behind the source or cut off.", [], [([], loop.source.caught_up)])
        saved_at = self._saved_at()
        saved: Samples = [([], saved_at)] if saved_at else []
        yield family("last_checkpoint_timestamp_seconds", "When state was last saved.", [], saved)
        failures = [([sink.name], sink.failures) for sink in loop.sinks.members]
        yield family("sink_failures_total", "Failed attempts to deliver alerts.", ["sink"], failures)
        dropped = [([sink.name], sink.dropped) for sink in loop.sinks.members]
        yield family("sink_dropped_alerts_total", "Alerts that were given up.", ["sink"], dropped)
        waiting = [([sink.name], sink.waiting()) for sink in loop.sinks.members]
        yield family("sink_waiting_alerts", "Alerts that are not delivered yet.", ["sink"], waiting)

    def _fleet(self, statuses: dict[str, FleetStatus], alerts: list[tuple[str, Alert]]) -> Iterator[Metric]:
        states = [
            ([equipment, state.name.lower()], int(np.count_nonzero(status.state == state)))
            for equipment, status in statuses.items()
            for state in State
        ]
        yield family("keys", "Keys in each state.", ["equipment", "state"], states)
        opened = Counter((equipment, alert.severity) for equipment, alert in alerts)
        counts = [(pair, opened[pair]) for pair in product(statuses, get_args(Severity))]
        yield family("open_alerts", "Open incidents and notices.", ["equipment", "severity"], counts)
        hidden = max(0, sum(len(status.keys) for status in statuses.values()) - self._max_keys)
        yield family("keys_without_series", "Keys left out by http.metric_keys.", [], [([], hidden)])

    def _keys(self, statuses: dict[str, FleetStatus], alerts: list[tuple[str, Alert]]) -> Iterator[Metric]:
        places = {(name, key): i for name, status in statuses.items() for i, key in enumerate(status.keys)}
        troubled = [(equipment, alert.key) for equipment, alert in sorted(alerts, key=_is_notice)]
        shown = {
            labels: places[labels] for labels in list(dict.fromkeys([*troubled, *places]))[: self._max_keys]
        }
        names = ["equipment", "key"]
        # One set of labels serves all of a key's series, since there may be a hundred thousand.
        rows = [(dict(zip(names, labels, strict=True)), labels[0], i) for labels, i in shown.items()]
        for name, (field, help_text) in _PER_KEY.items():
            columns = {equipment: getattr(status, field).tolist() for equipment, status in statuses.items()}
            metric, series = family(name, help_text, names, []), f"ratiowatch_{name}"
            metric.samples = [Sample(series, labels, columns[equipment][i]) for labels, equipment, i in rows]
            yield metric

        opened, shares = {}, {}
        for equipment, alert in alerts:
            if (equipment, alert.key) in shown:
                opened[equipment, alert.key, alert.kind, alert.severity] = 1
                for channel in alert.channels[:_CHANNELS_PER_ALERT]:
                    shares[equipment, alert.key, alert.kind, channel.name] = channel.share
        yield family("key_alert_open", "1 for each open alert.", [*names, "kind", "severity"], opened.items())
        help_text = "A channel's share of the responsibility for an open alert."
        yield family("key_channel_share_ratio", help_text, [*names, "kind", "channel"], shares.items())


def _is_notice(entry: tuple[str, Alert]) -> bool:
    return entry[1].severity == "info"
