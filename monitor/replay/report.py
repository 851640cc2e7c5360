"""The file that --report writes."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from monitor.engine.monitor import Monitor
from monitor.replay.labels import Fault, Scorecard
from monitor.replay.recorder import Recording
from monitor.web.fleet_view import fleet_view
from monitor.web.key_view import MAX_CHANNELS, History, key_view
from monitor.web.page import packed, report_page

_POINTS = 1_000_000
_LEAST_POINTS, _MOST_POINTS = 500, 20_000
"""For one trace."""
_MAX_FAULTS = 500


def write_report(
    path: Path, title: str, monitor: Monitor, recording: Recording, scorecard: Scorecard | None
) -> None:
    """Every key is listed. As many as the points allow get charts, the most troubled first."""
    records, rows, episodes = recording
    fleet = fleet_view([monitor.status()], episodes, live=False)
    faults: dict[str, list[Fault]] = defaultdict(list)
    for fault in scorecard.faults if scorecard else ():
        faults[fault.key].append(fault)
    traces = min(len(monitor.channels), MAX_CHANNELS) + 2
    charted = fleet.keys[: _POINTS // (traces * _LEAST_POINTS)]
    points = min(_MOST_POINTS, _POINTS // (traces * len(charted)))

    def chart(key: str) -> str:
        own = rows[key]
        history = History(
            monitor.channels,
            lambda channel, part: records["values"][:, channel][own[part]],
            records["time"][own],
            len(own),
            len(own),
        )
        scores = {name: records[name][own] for name in ("change", "novelty")}
        view = key_view(key, history, scores, episodes.get(key, ()), points)
        marked = faults[key][:_MAX_FAULTS]
        view.labelled = [tuple(history.x[[f.first_event - 1, f.last_event - 1]].tolist()) for f in marked]
        return packed({"view": view, "faults": marked})

    overview = {
        "fleet": fleet,
        "start": records["time"].min().astype("M8[ms]").view(np.int64).item() if fleet.timed else 1,
        "labels": scorecard and {"lines": scorecard.lines, "false_alarms": scorecard.false_alarms},
        "misses": [(key, sum(f.outcome == "miss" for f in own)) for key, own in faults.items()],
    }
    parts = {"fleet": packed(overview)} | {f"key-{i}": chart(row.key) for i, row in enumerate(charted)}
    path.write_text(report_page(title, parts), "utf-8", errors="replace")
