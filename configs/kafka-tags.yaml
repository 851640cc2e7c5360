# One tag in each message, as OPC UA and MQTT gateways send them.
#
# message: {"asset": "pump-1", "tag": "flow", "value": 32.1, "quality": 192, "ts": 1767225600000}
# message: {"asset": "pump-1", "tag": "pressure", "value": 4.2, "quality": 192, "ts": 1767225600000}
source:
  kafka:
    bootstrap_servers: 127.0.0.1:9092
    topics: [tags]
events:
  key: asset
  time: ts
  channels: [flow, pressure]
  tags:
    name: tag
    value: value
    quality: quality
    every: 1s         # the period of a row: set it to how often the tags are scanned
    stale_after: 5m   # how long a value stands without a new report
