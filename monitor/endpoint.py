"""Calls to other services over HTTP: webhooks, Alertmanager, a schema registry, a token endpoint."""

import base64
import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from http.client import HTTPException, InvalidURL
from typing import Any
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, HTTPSHandler, Request, build_opener

from msgspec import Struct

from monitor.errors import UserError
from monitor.secrets import Secret, reveal

_TIMEOUT_S = 10
_MAX_REPLY_BYTES = 4 << 20


class EndpointConfig(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    url: str | Secret
    headers: dict[str, str | Secret] = {}
    username: str | None = None
    password: Secret | None = None
    ca_file: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.url, str):
            _check_url(self.url)
        if (self.username is None) != (self.password is None):
            raise UserError("set both username and password, or neither")


def _check_url(url: str) -> None:
    if not re.fullmatch(r"https?://[^/@\s]+([/?][!-~]*)?", url):
        raise UserError(
            "url must start with http:// or https:// and hold no spaces. "
            "A user and a password go in username and password"
        )


class EndpointError(Exception):
    """A failed call. The message never holds the URL or a header, as either may be secret."""

    def __init__(self, message: str, status: int | None = None, reply: bytes = b"") -> None:
        super().__init__(message)
        self.status, self.reply = status, reply


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would hand our credentials to another host, and turn a POST into a GET."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Endpoint:
    def __init__(self, config: EndpointConfig, timeout_s: float = _TIMEOUT_S) -> None:
        self._config, self._timeout_s = config, timeout_s
        try:
            context = ssl.create_default_context(cafile=config.ca_file)
        except OSError as error:
            raise UserError(f"Cannot load the certificates in {config.ca_file}: {error.strerror}.") from None
        self._opener = build_opener(_NoRedirects, HTTPSHandler(context=context))
        _check_url(reveal(config.url))
        self._headers()

    def _headers(self) -> dict[str, str]:
        """Read afresh for each call, so that a rotated secret needs no restart."""
        config = self._config
        headers = {name: reveal(value) for name, value in config.headers.items()}
        if config.password:
            pair = f"{config.username}:{config.password.read()}".encode()
            headers["Authorization"] = f"Basic {base64.b64encode(pair).decode()}"
        return headers

    def call(self, path: str = "", body: bytes | None = None, headers: Mapping[str, str] = {}) -> bytes:
        """POST `body`, as JSON unless `headers` say otherwise; or GET without one. Return the reply."""
        try:
            url = reveal(self._config.url)
            every_header = {"Content-Type": "application/json", **headers, **self._headers()}
            request = Request(url.rstrip("/") + path if path else url, body, every_header)
            with self._opener.open(request, timeout=self._timeout_s) as reply:
                return bytes(reply.read(_MAX_REPLY_BYTES))
        except HTTPError as error:
            said = b""
            with error, suppress(OSError, HTTPException):
                said = error.read(_MAX_REPLY_BYTES)
            raise EndpointError(f"HTTP status {error.code}", error.code, said) from None
        except (OSError, UserError) as error:
            raise EndpointError(str(getattr(error, "reason", error))) from None
        except (ValueError, InvalidURL):
            raise EndpointError("the URL or a header holds a character that HTTP does not allow") from None
        except HTTPException as error:
            raise EndpointError(f"the reply is not HTTP ({type(error).__name__})") from None
