"""Users' text, made safe to print."""

from collections.abc import Iterable


def printable(text: str) -> str:
    """Spell out line breaks, escape codes and other invisible characters, so that they stay text."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def counted(count: int, noun: str) -> str:
    """Return, for example, ``1 row`` or ``1,200 rows``."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Iterable[str], limit: int) -> str:
    every = list(names)
    more = f" and {len(every) - limit:,} more" if len(every) > limit else ""
    return ", ".join(every[:limit]) + more
