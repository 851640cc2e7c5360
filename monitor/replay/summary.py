"""What `replay` prints: the columns that it chose, then what it found."""

from collections import Counter
from collections.abc import Sequence
from math import nan

import numpy as np

from monitor.engine.alerts import Alert, ChannelShare
from monitor.engine.announce import number
from monitor.engine.results import FleetStatus, State, Verdicts
from monitor.files.columns import Columns
from monitor.files.events import UNREADABLE_ROW, UNREADABLE_VALUE
from monitor.pipeline.rejections import Rejections
from monitor.pipeline.source import DEFAULT, Batch
from monitor.replay.wording import SEVERITY_STYLES, elapsed, moment, say
from monitor.sinks.base import Sink
from monitor.terminal import counted, listed
from monitor.web.episodes import Episode, follow

_MAX_INCIDENTS = 20
_MAX_NOTICES = 10
_MAX_KEYS = 5
_MAX_CHANNELS = 3


def print_columns(columns: Columns, files: int, key_per_file: bool) -> None:
    time = " + ".join(filter(None, (columns.time, columns.clock))) or "none found (name one with --time)"
    if columns.key or key_per_file:
        key = columns.key or "the file's name"
    elif files > 1:
        key = "none, so the files continue one machine (see --key and --key-per-file)"
    else:
        key = "none, so all rows are one machine (name one with --key)"
    lines = {
        "Time": time,
        "Key": key,
        "Mode": columns.mode,
        "Labels": columns.labels,
        "Channels": listed(columns.channels, 20),
        "Skipped": listed([f"{name} ({why})" for name, why in columns.skipped.items()], 10),
    }
    for label, text in lines.items():
        if text:
            say((f"{label:<10}", "dim"), text)


class Summary(Sink):
    """Counts every incident, and keeps the gravest few, so that memory does not grow with the input."""

    def __init__(self) -> None:
        super().__init__("summary")
        self._open: dict[str, Episode] = {}
        self._incidents: list[Episode] = []
        self._notices: list[Alert] = []
        self._notice_count = 0
        self._incidents_by_key: Counter[str] = Counter()
        self._states = np.zeros(len(State), np.int64)
        self._span: list[np.datetime64] = []

    def send(self, alerts: Sequence[Alert]) -> None:
        for alert in alerts:
            if (episode := follow(self._open, alert)).first is alert and episode.open:
                self._begin(episode)

    def _begin(self, episode: Episode) -> None:
        alert = episode.first
        if alert.severity == "info":
            self._notice_count += 1
            self._notices = [*self._notices, alert][:_MAX_NOTICES]
            return
        self._incidents_by_key[alert.key] += 1
        self._incidents.append(episode)
        if len(self._incidents) > _MAX_INCIDENTS:
            self._incidents.remove(min(reversed(self._incidents), key=Episode.rank))

    def observe(self, batch: Batch, verdicts: Verdicts) -> None:
        self._states += np.bincount(verdicts.state, minlength=len(State))
        if batch.times is not None:
            ends = [*self._span, batch.times.min(), batch.times.max()]
            self._span = [min(ends), max(ends)]

    def print(self, status: FleetStatus, rejections: Rejections) -> None:
        span = " to ".join(np.datetime_as_string(end, "s").replace("T", " ") for end in self._span)
        read = f"{counted(int(self._states.sum()), 'row')} of {counted(len(status.keys), 'machine')}"
        say((f"{'Read':<10}", "dim"), f"{read}, {span} UTC" if span else read)
        for place, episode in enumerate(self._incidents, 1):
            say()
            _print_incident(place, episode)
        say()
        for alert in self._notices:
            say(
                ("Notice", SEVERITY_STYLES["info"]),
                f"{_on(alert.key)} at {moment(alert.time, alert.event)}: {alert.summary}",
            )
        if self._notice_count > len(self._notices):
            say(f"{counted(self._notice_count - len(self._notices), 'more notice')} not shown.")
        _print_caveats(status, rejections)
        self._print_verdict()

    def _print_verdict(self) -> None:
        total, judged = (
            self._incidents_by_key.total(),
            int(self._states[[State.NORMAL, State.INCIDENT]].sum()),
        )
        if not total:
            say(
                (f"No incidents in {counted(judged, 'judged row')}.", "bold green")
                if judged
                else ("No verdict yet.", "bold")
            )
            return
        still_open = sum(episode.first.severity != "info" for episode in self._open.values())
        share = self._states[State.INCIDENT] / max(1, judged)
        headline = f"{counted(total, 'incident')}, {still_open or 'none'} still open."
        say((headline, "bold"), f" In alarm for {share:.1%} of {counted(judged, 'judged row')}.")
        if total > len(self._incidents):
            say(f"The {len(self._incidents)} gravest are shown; --alerts OUT.jsonl writes them all.")
            if len(self._incidents_by_key) > 1:
                counts = [f"{key} ({count:,})" for key, count in self._incidents_by_key.most_common()]
                say(f"Most incidents: {listed(counts, _MAX_KEYS)}.")


def _print_incident(place: int, episode: Episode) -> None:
    first, latest = episode.first, episode.latest
    onset = (first.onset, first.onset_event)
    title = f"{latest.kind}, {latest.severity}"
    say(f"Incident {place}{_on(first.key)}: ", (title, SEVERITY_STYLES[latest.severity]))
    say(f"  {latest.summary}")
    say(("  began     ", "dim"), moment(*onset))
    delay = (
        "at once" if first.event == first.onset_event else f"{elapsed(*onset, first.time, first.event)} later"
    )
    say(("  detected  ", "dim"), f"{moment(first.time, first.event)}, {delay}")
    if latest.status == "firing":
        say(("  ended     ", "dim"), ("still open at the end of the data", "bold"))
    else:
        how = " (accepted as the new normal)" if latest.status == "accepted" else ""
        lasted = elapsed(*onset, latest.time, latest.event)
        say(("  ended     ", "dim"), f"{moment(latest.time, latest.event)}, lasted {lasted}{how}")
    for channel in latest.channels[:_MAX_CHANNELS]:
        change = f"  {_levels(channel)}  ({channel.share:.0%} of the change)"
        say(("  channel   ", "dim"), (channel.name, "bold"), change)


def _print_caveats(status: FleetStatus, rejections: Rejections) -> None:
    learning = np.flatnonzero(status.events_to_learn > 0)
    for index in learning[:_MAX_KEYS]:
        needed = counted(int(status.events_to_learn[index]), "more row")
        say(f"Still learning{_on(status.keys[index])}: needs {needed} before its first verdict.")
    if len(learning) > _MAX_KEYS:
        say(f"{len(learning):,} of the {len(status.keys):,} machines are still learning.")
    if len(learning):
        say("Give it more data, or learn from fewer rows with --reference N.")
    if rows := rejections.counts[UNREADABLE_ROW]:
        say(f"Skipped {counted(rows, 'unreadable row')}.")
    if values := rejections.counts[UNREADABLE_VALUE]:
        say(f"Took {counted(values, 'unreadable value')} as missing.")
    if late := int(status.out_of_order.sum()):
        say(f"{counted(late, 'row')} had a time no later than the row before. All were used, in file order.")
        if late > status.events.sum() / 3:
            say("Rows must be oldest first, and a file of several machines needs --key.")


def _on(key: str) -> str:
    return "" if key == DEFAULT else f" on {key}"


def _levels(channel: ChannelShare) -> str:
    """Return, for example, ``32.4 -> 28.2``."""
    before, after = (nan if level is None else level for level in (channel.before, channel.after))
    return f"{number(before, after)} -> {number(after, before)}"
