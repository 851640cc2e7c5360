"""Lines for a terminal, with times and lengths as a person reads them."""

from datetime import datetime

from rich.console import Console
from rich.text import Text

from monitor.engine.alerts import Severity
from monitor.terminal import counted, printable

SEVERITY_STYLES: dict[Severity, str] = {"info": "cyan", "warning": "bold yellow", "critical": "bold red"}


def say(*parts: str | tuple[str, str]) -> None:
    """Print one line of text, or of (text, style). Nothing in it is read as markup or a control code."""
    styled = [
        (printable(part), "") if isinstance(part, str) else (printable(part[0]), part[1]) for part in parts
    ]
    Console(soft_wrap=True).print(Text.assemble(*styled))


def moment(time: str | None, event: int) -> str:
    return f"{datetime.fromisoformat(time):%Y-%m-%d %H:%M:%S}" if time else f"event {event:,}"


def elapsed(start: str | None, start_event: int, end: str | None, end_event: int) -> str:
    seconds = (
        (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds() if start and end else -1
    )
    if seconds < 0:
        return counted(end_event - start_event, "event")
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{round(seconds / size, 1):g} {unit}"
    return f"{seconds:.3g} s"
