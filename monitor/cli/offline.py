"""`ratiowatch compare`, `weights`, `outliers` and `segment`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from monitor.cli.process import log_to_stderr

if TYPE_CHECKING:
    from monitor.config.schema import EventsConfig

Channels = Annotated[list[str] | None, Option(metavar="COL", help="Use only this column. Repeatable.")]
Ignored = Annotated[list[str] | None, Option(metavar="COL", help="Do not use this column. Repeatable.")]
Time = Annotated[str | None, Option(metavar="COL", help="Holds the timestamps.")]
TimeFormat = Annotated[str | None, Option(metavar="FORMAT", help="As for replay, such as day-first.")]
Decimal = Annotated[str | None, Option(metavar="point|comma", help="The decimal mark.")]


def compare(
    first: Annotated[Path, Argument(metavar="A")],
    second: Annotated[Path, Argument(metavar="B")],
    channel: Channels = None,
    ignore: Ignored = None,
    time: Time = None,
    time_format: TimeFormat = None,
    decimal: Decimal = None,
) -> None:
    """Say whether two files differ, by how much, and in which columns."""
    from monitor.offline.compare import compare_files

    compare_files(first, second, _events(channel, ignore, time, time_format, decimal))


def weights(
    source: Annotated[Path, Argument(help="The rows to weight.")],
    target: Annotated[Path, Argument(help="What they should resemble.")],
    channel: Channels = None,
    ignore: Ignored = None,
    time: Time = None,
    time_format: TimeFormat = None,
    decimal: Decimal = None,
) -> None:
    """Print, as CSV, the row weights that make one file resemble another."""
    from monitor.offline.weights import print_weights

    print_weights(source, target, _events(channel, ignore, time, time_format, decimal))


def outliers(
    normal: Annotated[Path, Argument(help="Known-good rows.")],
    file: Annotated[Path, Argument(help="The rows to screen.")],
    rate: Annotated[
        float, Option(min=0, max=0.5, help="The share of normal rows that may be flagged.")
    ] = 0.001,
    csv: Annotated[bool, Option("--csv", help="Print every row's score instead of the worst rows.")] = False,
    channel: Channels = None,
    ignore: Ignored = None,
    time: Time = None,
    time_format: TimeFormat = None,
    decimal: Decimal = None,
) -> None:
    """List the rows of a file that are unlike any in a known-good one."""
    from monitor.offline.outliers import print_outliers

    print_outliers(normal, file, _events(channel, ignore, time, time_format, decimal), rate, csv=csv)


def segment(
    file: Path,
    window: Annotated[int, Option(min=5, max=10_000, help="Rows compared on each side of a change.")] = 50,
    changes: Annotated[
        int | None, Option(min=1, help="Take this many, rather than all that are significant.")
    ] = None,
    key: Annotated[
        str | None, Option(metavar="COL", help="Names the machine. Each is split on its own.")
    ] = None,
    channel: Channels = None,
    ignore: Ignored = None,
    time: Time = None,
    time_format: TimeFormat = None,
    decimal: Decimal = None,
) -> None:
    """Split a recording at the points where its behaviour changes."""
    from monitor.offline.segment import print_segments

    print_segments(file, _events(channel, ignore, time, time_format, decimal, key), window, changes)


def _events(
    channels: list[str] | None,
    ignore: list[str] | None,
    time: str | None,
    time_format: str | None,
    decimal: str | None,
    key: str | None = None,
) -> "EventsConfig":
    from monitor.config.schema import EventsConfig
    from monitor.validation import convert

    log_to_stderr(daemon=False)
    options = {
        "channels": channels,
        "ignore": ignore,
        "time": time,
        "time_format": time_format,
        "decimal": decimal,
        "key": key,
    }
    return convert({name: value for name, value in options.items() if value is not None}, EventsConfig)
