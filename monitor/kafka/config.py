"""The `source.kafka` section of the config."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from monitor.durations import parse_duration
from monitor.endpoint import EndpointConfig
from monitor.errors import UserError
from monitor.secrets import Secret

Topic = Annotated[
    str, Meta(pattern=r"^[A-Za-z0-9._-]{1,230}\Z", description="a name of letters, digits, '.', '_' and '-'")
]


class TlsConfig(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    key_password: Secret | None = None


class OAuthConfig(EndpointConfig, frozen=True, kw_only=True):
    """A token endpoint. `username` and `password` are the client's id and secret."""

    scope: str | None = None


class SaslConfig(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]
    username: str | Secret | None = None
    password: Secret | None = None
    token: Secret | None = None
    oauth: OAuthConfig | None = None

    def __post_init__(self) -> None:
        if self.mechanism == "OAUTHBEARER":
            if (self.token is None) == (self.oauth is None):
                raise UserError("OAUTHBEARER needs either token or oauth")
        elif self.username is None or self.password is None:
            raise UserError(f"{self.mechanism} needs username and password")


class Connection(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    bootstrap_servers: Annotated[str, Meta(min_length=1)] | Annotated[list[str], Meta(min_length=1)]
    client: Literal["auto", "kafka-python", "confluent-kafka"] = "auto"
    tls: TlsConfig | bool = False
    sasl: SaslConfig | None = None

    def servers(self) -> list[str]:
        listed = self.bootstrap_servers
        return [server.strip() for server in (listed.split(",") if isinstance(listed, str) else listed)]

    def protocol(self) -> str:
        return ("SASL_" if self.sasl else "") + ("PLAINTEXT" if self.tls is False else "SSL")


class KafkaSourceConfig(Connection, frozen=True, kw_only=True):
    topics: Annotated[list[Topic], Meta(min_length=1)]
    group_id: Topic = "ratiowatch"
    start: Literal["earliest", "latest"] = "earliest"
    shards: Annotated[int, Meta(ge=1, le=1000)] | None = None
    session_timeout: str = "15s"
    dead_letter_topic: Topic | None = None
    schema_registry: EndpointConfig | None = None

    def __post_init__(self) -> None:
        parse_duration(self.session_timeout)
        own = (self.state_topic, self.control_topic, self.repartition_topic, self.dead_letter_topic)
        if looped := [topic for topic in self.topics if topic in own]:
            raise UserError(f"ratiowatch writes to {looped[0]}, so it cannot be one of the topics")

    @property
    def state_topic(self) -> str:
        return f"{self.group_id}-state"

    @property
    def control_topic(self) -> str:
        return f"{self.group_id}-control"

    @property
    def repartition_topic(self) -> str:
        return f"{self.group_id}-repartition"
