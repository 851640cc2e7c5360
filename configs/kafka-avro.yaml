# Avro with a schema registry.
source:
  kafka:
    bootstrap_servers: 127.0.0.1:9092
    topics: [sensors]
    schema_registry:
      url: http://127.0.0.1:8081
events:
  key: machine
  time: ts
  channels: [flow, pressure]
