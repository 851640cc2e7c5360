"""The `ratiowatch` command. Each command imports what it needs when it runs, so that --help is quick."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from monitor.cli.check import check
from monitor.cli.demo import demo
from monitor.cli.init import init
from monitor.cli.offline import compare, outliers, segment, weights
from monitor.cli.operate import accept, mute, relearn, status, unmute
from monitor.cli.replay import replay
from monitor.cli.run import run
from monitor.cli.simulate import simulate
from monitor.errors import UserError
from monitor.terminal import printable

app = typer.Typer(
    help="Watch sensor streams for drift and anomalies. Start with: ratiowatch demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for group in (
    (demo, replay, init, check, run, simulate),
    (status, accept, relearn, mute, unmute),
    (compare, weights, outliers, segment),
):
    for command in group:
        app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"ratiowatch {version('ratiowatch')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    atexit.register(gc.freeze)  # or Python spends 0.2 s on its way out, searching the libraries for cycles
    try:
        app(arguments, prog_name="ratiowatch")
    except (UserError, OSError) as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(1)
