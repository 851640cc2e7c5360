# Flat JSON, one message for each machine and moment. To try it, run these in three terminals:
#   make kafka
#   ratiowatch simulate --topic sensors --speed 100
#   ratiowatch run configs/kafka.yaml
#
# message: {"machine": "pump-1", "time": "2026-01-01T00:00:00Z", "flow": 32.1, "pressure": "4.2"}
source:
  kafka:
    bootstrap_servers: 127.0.0.1:9092
    topics: [sensors]
    group_id: ratiowatch
events:
  key: machine
  time: time
  channels: [flow, pressure, current, voltage, speed, vibration, bearing_temp, motor_temp]
detector:
  reference: 1000
  false_alarm_every: 30d
sinks:
  - log: {}
  - kafka: {topic: alerts}
