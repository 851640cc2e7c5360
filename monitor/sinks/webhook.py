"""A generic webhook."""

import msgspec

from monitor.endpoint import Endpoint, EndpointConfig
from monitor.engine.alerts import Alert
from monitor.sinks.remote import RemoteSink


class WebhookSink(RemoteSink):
    """POSTs each alert as one JSON object."""

    def __init__(self, name: str, config: EndpointConfig) -> None:
        self._endpoint = Endpoint(config)
        super().__init__(name)

    def deliver(self, alerts: list[Alert]) -> None:
        for alert in alerts:
            self._endpoint.call(body=msgspec.json.encode(alert))
