"""The status page and its JSON API."""

import hmac
from collections.abc import Callable
from email.message import Message
from functools import cached_property, partial
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import msgspec

from monitor.control.commands import Orders, Request
from monitor.control.desk import Desk
from monitor.engine.results import State
from monitor.errors import UserError
from monitor.pipeline.loop import Loop
from monitor.validation import convert
from monitor.web.fleet_view import fleet_view
from monitor.web.journal import Journal
from monitor.web.key_view import key_view
from monitor.web.page import live_page, scripts

MAX_BODY_BYTES = 2 << 20
_LISTED_KEYS = 200
_POINTS = 2000


class Reply(NamedTuple):
    status: HTTPStatus
    body: bytes
    content_type: str = "application/json"


def refusal(status: HTTPStatus, message: str) -> Reply:
    return Reply(status, msgspec.json.encode({"error": message}))


class Site:
    """Make it before the loop runs. Without a `token`, nothing can be changed."""

    def __init__(
        self, loop: Loop[Any], desk: Desk, token: str | None, scope: Callable[[], str] = lambda: ""
    ) -> None:
        """`scope` says which part of the fleet this process holds, if not all."""
        self._loop, self._desk, self._token, self._scope = loop, desk, token, scope
        self._journal = Journal(loop.fleet)
        loop.observers.append(self._journal.observe)
        loop.witnesses.append(self._journal.witness)

    @cached_property
    def _assets(self) -> dict[str, Reply]:
        reply = partial(Reply, HTTPStatus.OK)
        found = {f"/static/{name}": text.encode() for name, text in scripts(live=True).items()}
        return {
            "/": reply(live_page().encode(), "text/html; charset=utf-8"),
            **{path: reply(body, "text/javascript; charset=utf-8") for path, body in found.items()},
        }

    def get(self, path: str, query: str) -> Reply:
        asked = dict(parse_qsl(query))
        if path == "/api/fleet":
            limit = asked.get("limit", str(_LISTED_KEYS))
            if not (limit.isdecimal() and len(limit) < 10):
                return refusal(HTTPStatus.BAD_REQUEST, "limit must be a whole number; 0 lists every key.")
            return Reply(HTTPStatus.OK, msgspec.json.encode(self._fleet(asked.get("search", ""), int(limit))))
        if path == "/api/key":
            if found := self._key(asked.get("key", "")):
                return Reply(HTTPStatus.OK, msgspec.json.encode(found))
            return refusal(HTTPStatus.NOT_FOUND, "This process holds no such key.")
        if path == "/api/alerts":
            with self._loop.fleet.lock:
                return Reply(HTTPStatus.OK, msgspec.json.encode(self._loop.fleet.open_alerts(muted_too=True)))
        paths = "Try /, /api/fleet, /api/key, /api/alerts, /metrics, /healthz or /readyz."
        return self._assets.get(path) or refusal(HTTPStatus.NOT_FOUND, paths)

    def _fleet(self, search: str, limit: int) -> dict[str, Any]:
        fleet = self._loop.fleet
        with fleet.lock:
            statuses, episodes = [m.status() for m in fleet.monitors.values()], self._journal.episodes()
        view = fleet_view(statuses, episodes, live=True, search=search, limit=limit)
        for row in view.keys:
            row.muted = fleet.is_muted(row.key)
        return {
            "fleet": view,
            "caught_up": self._loop.source.caught_up,
            "scope": self._scope(),
            "commands": self._token is not None,
        }

    def _key(self, key: str) -> dict[str, Any] | None:
        fleet, journal = self._loop.fleet, self._journal
        with fleet.lock:
            episodes = journal.episodes().get(key, [])
            if (history := journal.history(key, episodes)) is None or (key_id := fleet.find(key)) is None:
                return None
            status = fleet.monitors[key_id.equipment].status([key])
        scores = journal.scores(key, len(history.x))
        return {
            "view": key_view(key, history, scores, episodes, _POINTS, journal.clips),
            "state": State(status.state[0]).name.lower(),
            "events_to_learn": int(status.events_to_learn[0]),
            "orders": fleet.orders.get(key) or Orders(),
        }

    def post(self, path: str, headers: Message, body: bytes) -> Reply:
        if path != "/api/commands":
            return refusal(HTTPStatus.NOT_FOUND, "Commands go to /api/commands.")
        if self._token is None:
            return refusal(HTTPStatus.FORBIDDEN, "Commands are off. Set http.token in the config.")
        # A browser lets no other site's page send this header, since no reply here allows it.
        offered = str(headers.get("Authorization", "")).encode(errors="replace")
        if not hmac.compare_digest(offered, f"Bearer {self._token}".encode()):
            return refusal(HTTPStatus.UNAUTHORIZED, "The token is missing or wrong.")
        try:
            commands = convert(msgspec.json.decode(body), Request).commands()
        except UserError as error:
            return refusal(HTTPStatus.BAD_REQUEST, str(error))
        except (msgspec.DecodeError, ValueError, RecursionError):
            return refusal(HTTPStatus.BAD_REQUEST, "The body is not JSON.")
        return Reply(HTTPStatus.OK, msgspec.json.encode({"outcomes": self._desk.submit(commands)}))
