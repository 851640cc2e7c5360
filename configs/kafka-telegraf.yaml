# Telegraf's JSON, single or batched, with two kinds of equipment on one topic.
#
# message: {"name": "pump", "tags": {"asset": "pump-1"}, "fields": {"flow": 32.1, "pressure": 4.2}, "timestamp": 1767225600}
source:
  kafka:
    bootstrap_servers: 127.0.0.1:9092
    topics: [telegraf]
equipment:
  pump:
    events: {match: {name: pump}, key: asset, time: timestamp, channels: [flow, pressure]}
  fan:
    events: {match: {name: [fan, blower]}, key: asset, time: timestamp, channels: [speed]}
    detector: {reference: 500}
