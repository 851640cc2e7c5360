"""What both libraries need in order to log in."""

import ssl
import time
from urllib.parse import urlencode

import msgspec

from monitor.endpoint import Endpoint, EndpointError
from monitor.errors import UserError
from monitor.kafka.clients.base import KafkaFailure
from monitor.kafka.config import SaslConfig, TlsConfig

_REREAD_S = 300.0


def tls_context(tls: TlsConfig) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)
        if tls.cert_file:
            password = tls.key_password.read() if tls.key_password else ""
            context.load_cert_chain(tls.cert_file, tls.key_file, password)
    except OSError as error:
        files = ", ".join(filter(None, (tls.ca_file, tls.cert_file, tls.key_file)))
        raise UserError(f"Cannot load the TLS files {files}: {error.strerror}.") from None
    return context


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = _REREAD_S


class Tokens:
    """OAuth bearer tokens: from a secret that something else renews, or by the client credentials grant."""

    def __init__(self, sasl: SaslConfig) -> None:
        self._secret = sasl.token
        self._endpoint = sasl.oauth and Endpoint(sasl.oauth)
        self._scope = {"scope": sasl.oauth.scope} if sasl.oauth and sasl.oauth.scope else {}
        self._granted = ("", 0.0)
        self._renew_at = 0.0
        if self._secret:
            self._secret.read()

    def current(self) -> tuple[str, float]:
        """Return a token, and the epoch time by which to ask again."""
        if self._secret:
            return self._secret.read(), time.time() + _REREAD_S
        if self._endpoint and time.time() >= self._renew_at:
            form = urlencode({"grant_type": "client_credentials", **self._scope}).encode()
            try:
                reply = self._endpoint.call("", form, {"Content-Type": "application/x-www-form-urlencoded"})
                grant = msgspec.json.decode(reply, type=_Grant, strict=False)
            except (EndpointError, msgspec.DecodeError) as error:
                raise KafkaFailure(f"the token endpoint gave no token: {error}") from None
            self._granted = grant.access_token, time.time() + grant.expires_in
            self._renew_at = time.time() + grant.expires_in / 2
        return self._granted
