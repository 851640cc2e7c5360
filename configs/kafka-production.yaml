# A secured cluster, a dead-letter topic, two Alertmanagers and a webhook.
#
# message: {"machine": "pump-1", "ts": 1767225600, "flow": 32.1, "pressure": 4.2}
source:
  kafka:
    bootstrap_servers: [kafka-1.example.com:9093, kafka-2.example.com:9093]
    topics: [sensors]
    group_id: ratiowatch
    start: latest
    dead_letter_topic: ratiowatch-rejected
    tls: true
    sasl:
      mechanism: SCRAM-SHA-512
      username: ratiowatch
      password: {env: KAFKA_PASSWORD}
events:
  key: machine
  time: ts
  channels: [flow, pressure]
detector:
  false_alarm_every: 30d
sinks:
  - alertmanager: {url: "http://alertmanager-1.example.com:9093", labels: {site: north}}
  - alertmanager: {url: "http://alertmanager-2.example.com:9093", labels: {site: north}}
  - webhook:
      url: https://maintenance.example.com/alerts
      headers:
        Authorization: {file: /run/secrets/webhook-authorization}
http:
  listen: 0.0.0.0:9464
