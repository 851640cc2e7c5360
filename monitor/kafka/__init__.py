"""Kafka as the source of events and the store of state. docs/kafka.md explains the design."""
