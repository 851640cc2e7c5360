"""`ratiowatch status`, `accept`, `relearn`, `mute` and `unmute`: calls to a running monitor."""

import json
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlencode

from typer import Argument, Exit, Option

from monitor.errors import UserError

_URL = "http://127.0.0.1:9464"
_TOKEN_VARIABLE = "RATIOWATCH_TOKEN"

Keys = Annotated[list[str], Argument(metavar="KEY...", help="The machines, as alerts name them.")]
Url = Annotated[str, Option(envvar="RATIOWATCH_URL", metavar="URL", help="The status page of any worker.")]
TokenFile = Annotated[
    Path | None, Option(metavar="FILE", help=f"Holds the token.  [default: ${_TOKEN_VARIABLE}]")
]


def status(
    search: Annotated[
        str, Argument(metavar="[TEXT]", help="Only keys that hold this.", show_default=False)
    ] = "",
    url: Url = _URL,
) -> None:
    """List a running monitor's machines, the most troubled first."""
    from monitor.replay.wording import SEVERITY_STYLES, say
    from monitor.terminal import counted

    reply = _call(url, f"/api/fleet?{urlencode({'search': search, 'limit': 50})}")
    fleet = reply["fleet"]
    for row in fleet["keys"]:
        state = (row["severity"], SEVERITY_STYLES[row["severity"]]) if row["open"] else (row["state"], "")
        summary = f"  {row['summary']}" * bool(row["open"])
        say((f"{state[0]:<10}", state[1]), (row["key"], "bold"), " (muted)" * row["muted"], summary)
    shown = f"{len(fleet['keys'])} of {counted(fleet['totals']['keys'], 'machine')} shown"
    behind = "The monitor is behind its source, or cut off. " * (not reply["caught_up"])
    say(f"{shown}; {counted(fleet['totals']['open'], 'open incident')}. {behind}{reply['scope']}".strip())


def accept(keys: Keys, url: Url = _URL, token_file: TokenFile = None) -> None:
    """Take a machine's present behaviour as normal, and end its incidents."""
    _command(url, token_file, action="accept", keys=keys)


def relearn(keys: Keys, url: Url = _URL, token_file: TokenFile = None) -> None:
    """Make a machine forget all that it has learned, and learn again."""
    _command(url, token_file, action="relearn", keys=keys)


def mute(
    keys: Keys,
    duration: Annotated[
        str | None, Option("--for", metavar="DURATION", help="Such as 30m, 8h or 2d.")
    ] = None,
    start: Annotated[
        str | None,
        Option(
            "--from",
            metavar="TIME",
            help="Such as 2026-03-01T06:00, local unless it names a zone.  [default: now]",
        ),
    ] = None,
    end: Annotated[str | None, Option("--until", metavar="TIME", help="In place of --for.")] = None,
    reason: Annotated[str, Option(help="Shown on the status page.", show_default=False)] = "",
    url: Url = _URL,
    token_file: TokenFile = None,
) -> None:
    """Hold back a machine's alerts for a while, or for a planned maintenance window."""
    if bool(duration) == bool(end):
        raise UserError("Say when the mute ends, with either --for (such as --for 2h) or --until.")
    window = {"start": _moment(start), "end": _moment(end), "duration": duration, "reason": reason}
    _command(url, token_file, action="mute", keys=keys, **window)


def unmute(keys: Keys, url: Url = _URL, token_file: TokenFile = None) -> None:
    """End a machine's present and planned mutes."""
    _command(url, token_file, action="unmute", keys=keys)


def _moment(text: str | None) -> str | None:
    try:
        return text and datetime.fromisoformat(text).astimezone().isoformat()
    except (ValueError, OverflowError):
        raise UserError(
            f"{text!r} is not a time. Write it as 2026-03-01T06:00 or 2026-03-01T06:00Z."
        ) from None


def _command(url: str, token_file: Path | None, **request: object) -> None:
    from monitor.replay.wording import say
    from monitor.secrets import Secret

    try:
        token = (Secret(file=str(token_file)) if token_file else Secret(env=_TOKEN_VARIABLE)).read()
    except UserError as error:
        raise UserError(f"{error} A command needs the monitor's http.token.") from None
    outcomes = _call(url, "/api/commands", request, {"Authorization": f"Bearer {token}"})["outcomes"]
    for outcome in outcomes:
        say((outcome["key"], "bold"), ": ", (outcome["detail"], "red" * (outcome["result"] == "failed")))
    if any(outcome["result"] == "failed" for outcome in outcomes):
        raise Exit(1)


def _call(url: str, path: str, request: object = None, headers: dict[str, str] | None = None) -> Any:
    from monitor.endpoint import Endpoint, EndpointConfig, EndpointError

    body = None if request is None else json.dumps(request).encode()
    try:
        return json.loads(Endpoint(EndpointConfig(url=url), timeout_s=60).call(path, body, headers or {}))
    except EndpointError as error:
        with suppress(ValueError, LookupError, TypeError):
            error.args = (json.loads(error.reply)["error"],)
        if error.status:
            raise UserError(f"{url} refused: {error}") from None
        raise UserError(f"Cannot reach a monitor at {url}: {error}. Give its address with --url.") from None
    except json.JSONDecodeError:
        raise UserError(f"{url} is not a ratiowatch status page.") from None
