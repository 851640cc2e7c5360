# The monitor of compose.yaml.
source:
  kafka:
    bootstrap_servers: kafka:9092
    topics: [sensors]
events:
  key: machine
  time: time
  channels: [flow, pressure, current, voltage, speed, vibration, bearing_temp, motor_temp]
sinks:
  - log: {}
  - alertmanager: {url: "http://alertmanager:9093", labels: {site: demo}}
http:
  listen: 0.0.0.0:9464
  token: {env: RATIOWATCH_TOKEN}
