"""Runs recorded files through the loop."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

from monitor.config.schema import Equipment
from monitor.errors import UserError
from monitor.files.source import FileSource
from monitor.pipeline.build import build_monitor
from monitor.pipeline.fleet import Fleet
from monitor.pipeline.loop import Loop, Observer
from monitor.pipeline.rejections import Rejections
from monitor.pipeline.source import DEFAULT
from monitor.replay.labels import score
from monitor.replay.recorder import Recorder
from monitor.replay.scores import ScoresFile
from monitor.replay.summary import Summary, print_columns
from monitor.replay.wording import say
from monitor.sinks.base import Sink, Sinks
from monitor.sinks.local import FileSink
from monitor.terminal import counted


def backtest(
    paths: Sequence[Path],
    equipment: Equipment,
    max_keys: int,
    *,
    key_per_file: bool,
    alerts: Path | None,
    scores: Path | None,
    report: Path | None,
    labels: str | None,
) -> None:
    rejections, summary = Rejections(), Summary()
    with ExitStack() as stack:
        source = FileSource(paths, equipment.events, rejections, key_per_file=key_per_file, labels=labels)
        columns = stack.enter_context(closing(source)).columns()
        print_columns(columns, len(paths), key_per_file)
        monitor = build_monitor(equipment, list(columns.channels))

        sinks: list[Sink] = [summary]
        observers: list[Observer] = [summary.observe]
        if alerts:
            sinks.append(FileSink(alerts, append=False))
        if scores:
            scores_file = stack.enter_context(closing(ScoresFile(scores)))
            observers.append(scores_file.write)
        if report or labels:
            recorder = Recorder(len(columns.channels) if report else 0)
            stack.callback(recorder.discard)
            sinks.append(recorder)
            observers.append(recorder.observe)
        if (console := Console(stderr=True)).is_terminal:
            layout = (BarColumn(), TaskProgressColumn(), "{task.fields[rows]:,} rows", TimeRemainingColumn())
            progress = stack.enter_context(Progress(*layout, console=console, transient=True))
            task = progress.add_task("", total=1.0, rows=0)
            observers.append(
                lambda *_: progress.update(task, completed=source.fraction_read(), rows=source.rows)
            )

        loop = Loop(source, Fleet({DEFAULT: monitor}, max_keys), Sinks(sinks), observers=observers)
        loop.run()
        if scores:
            scores_file.finish(source.rows)
        if not loop.events[DEFAULT]:
            raise UserError("None of the rows could be read.")
        if any(sink.waiting() for sink in sinks):
            raise UserError(f"Could not write every alert to {alerts}.")
        recording = recorder.recording() if report or labels else None
        scorecard = score(recording) if recording and labels else None
        if recording and report:
            from monitor.replay.report import write_report

            title = paths[0].name + (f" and {counted(len(paths) - 1, 'more file')}" if paths[1:] else "")
            write_report(report, title, monitor, recording, scorecard)
    summary.print(monitor.status(), rejections)
    if scorecard:
        scorecard.print()
    if report:
        say(f"The report is in {report}")
