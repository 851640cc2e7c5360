"""Durations as people write them: 250ms, 90s, 15m, 12h, 30d, 2w."""

import re

from monitor.errors import UserError

_UNIT_SECONDS = {"ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "y": 31_536_000}
_DURATION = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join(_UNIT_SECONDS)})")


def parse_duration(text: str) -> float:
    """Return the seconds in a duration such as ``30d``."""
    match = _DURATION.fullmatch(text.strip())
    if match is None or float(match[1]) == 0:
        raise UserError(
            f"{text!r} is not a duration. Write a positive number and one of "
            f"{', '.join(_UNIT_SECONDS)}, such as 30d."
        )
    return float(match[1]) * _UNIT_SECONDS[match[2]]
