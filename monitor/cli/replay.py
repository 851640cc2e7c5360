"""`ratiowatch replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from monitor.cli.process import collect_garbage_seldom, log_to_stderr, reuse_blocks_below
from monitor.errors import UserError

if TYPE_CHECKING:
    from monitor.config.schema import Equipment


def _column(help_text: str) -> Any:
    return Option(metavar="COL", help=help_text)


def replay(
    files: Annotated[
        list[Path],
        Argument(
            metavar="FILE",
            help="CSV, JSON Lines (either may be .gz), Parquet or Excel; - is standard input.",
        ),
    ],
    config: Annotated[Path | None, Option(metavar="YAML", help="Settings. Options override them.")] = None,
    equipment: Annotated[
        str | None, Option(metavar="NAME", help="Which kind, if the config has several.")
    ] = None,
    key: Annotated[str | None, _column("Names the machine. Each is judged on its own.")] = None,
    key_per_file: Annotated[bool, Option("--key-per-file", help="Each file is one machine.")] = False,
    time: Annotated[str | None, _column("Holds the timestamps.")] = None,
    mode: Annotated[str | None, _column("Names the operating mode.")] = None,
    channel: Annotated[list[str] | None, _column("Watch only this column. Repeatable.")] = None,
    ignore: Annotated[list[str] | None, _column("Do not watch this column. Repeatable.")] = None,
    reference: Annotated[
        int | None,
        Option(metavar="N", help="Events learned per key before the first verdict.  [default: 1000]"),
    ] = None,
    false_alarm_every: Annotated[
        str | None,
        Option(metavar="N|DURATION", help="The budget per key, in events or as 30d.  [default: 100000]"),
    ] = None,
    min_shift: Annotated[
        float | None, Option(metavar="X", help="The smallest change worth an incident; 0 for any sure one.")
    ] = None,
    baseline: Annotated[str | None, Option(metavar="FILE", help="Learn from this known-good data.")] = None,
    time_format: Annotated[
        str | None,
        Option(metavar="FORMAT", help="day-first, month-first, s, ms, us, ns, excel, or a strftime pattern."),
    ] = None,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="Of times that name none.  [default: UTC]")
    ] = None,
    decimal: Annotated[str | None, Option(metavar="point|comma", help="The decimal mark.")] = None,
    alerts: Annotated[Path | None, Option(metavar="OUT.jsonl", help="Write every alert.")] = None,
    scores: Annotated[Path | None, Option(metavar="OUT.csv", help="Write the scores of every row.")] = None,
    report: Annotated[Path | None, Option(metavar="OUT.html", help="Write a page of charts.")] = None,
    labels: Annotated[str | None, _column("Marks known faults: count hits, misses and delays.")] = None,
) -> None:
    """Find the incidents in recorded data, as the daemon would have."""
    from monitor.config.loader import load_config
    from monitor.config.schema import Config

    log_to_stderr(daemon=False)
    collect_garbage_seldom()
    reuse_blocks_below(32 << 20)
    settings = load_config(config) if config else Config()
    budget = (false_alarm_every or "").replace(",", "").replace("_", "")
    chosen = _override(
        _choose(settings.kinds(), equipment),
        events={
            "key": key,
            "time": time,
            "mode": mode,
            "channels": channel,
            "ignore": ignore,
            "time_format": time_format,
            "timezone": timezone,
            "decimal": decimal,
        },
        detector={
            "reference": reference,
            "false_alarm_every": int(budget) if budget.isdecimal() else false_alarm_every,
            "min_shift": min_shift,
        },
        baseline=baseline,
    )
    inputs = [*files, config, Path(chosen.baseline) if chosen.baseline else None]
    _check_paths(
        files, [path for path in inputs if path], [path for path in (alerts, scores, report) if path]
    )
    if report and (report.is_dir() or not report.parent.is_dir()):
        raise UserError(f"Cannot write the report to {report}. Name a file in a folder that exists.")

    from monitor.replay.backtest import backtest

    backtest(
        files,
        chosen,
        settings.keys.limit,
        key_per_file=key_per_file,
        alerts=alerts,
        scores=scores,
        report=report,
        labels=labels,
    )


def _choose(kinds: "dict[str, Equipment]", name: str | None) -> "Equipment":
    if name is None and len(kinds) == 1:
        return next(iter(kinds.values()))
    if name not in kinds:
        raise UserError(f"Say which kind of equipment the files hold: --equipment {' or '.join(kinds)}.")
    return kinds[name]


def _override(
    equipment: "Equipment", events: dict[str, Any], detector: dict[str, Any], baseline: str | None
) -> "Equipment":
    """Apply the options that were given, and check them as settings are checked."""
    from msgspec import to_builtins

    from monitor.validation import convert

    data = to_builtins(equipment)
    for section, options in (("events", events), ("detector", detector)):
        data[section] |= {name: value for name, value in options.items() if value is not None}
    return convert(data | {"baseline": baseline or equipment.baseline}, type(equipment))


def _check_paths(files: list[Path], inputs: list[Path], outputs: list[Path]) -> None:
    """Fail before the work starts, and before anything is overwritten."""
    for path in files:
        if str(path) != "-" and not path.exists():
            raise UserError(f"Cannot read {path}: No such file or directory.")
    for index, output in enumerate(outputs):
        for other in (*inputs, *outputs[:index]):
            if output.resolve() == other.resolve() or (
                output.is_file() and other.is_file() and output.samefile(other)
            ):
                raise UserError(f"Writing {output} would overwrite {other}. Choose another name.")
