"""Thin adapters that give two Kafka libraries one interface."""

from importlib.util import find_spec

from monitor.errors import UserError
from monitor.kafka.clients.base import Client
from monitor.kafka.config import Connection


def open_client(connection: Connection) -> Client:
    """Choose the library. Nothing connects until a reader, a writer or an admin is asked for."""
    installed = find_spec("confluent_kafka") is not None
    if connection.client == "confluent-kafka" and not installed:
        raise UserError("client is confluent-kafka, which is missing. Install the extra `librdkafka`.")
    if installed and connection.client != "kafka-python":
        from monitor.kafka.clients.librdkafka import Librdkafka

        return Librdkafka(connection)
    from monitor.kafka.clients.kafka_python import KafkaPython

    return KafkaPython(connection)
