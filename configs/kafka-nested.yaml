# Nested JSON. A dot steps into an object.
#
# message: {"device": {"id": "pump-1"}, "at": 1767225600000, "data": {"flow": 32.1, "motor": {"amps": 4.2}}}
source:
  kafka:
    bootstrap_servers: 127.0.0.1:9092
    topics: [sensors]
events:
  key: device.id
  time: at
  channels: [data.flow, data.motor.amps]
