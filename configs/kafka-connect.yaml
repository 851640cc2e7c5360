# Kafka Connect's JSON envelope. With no `key` or `time`, the record's own key and timestamp are used.
#
# message: {"schema": {"type": "struct", "fields": []}, "payload": {"flow": 32.1, "pressure": 4.2}}
source:
  kafka:
    bootstrap_servers: 127.0.0.1:9092
    topics: [sensors]
events:
  channels: [flow, pressure]
