# Follow a growing file. To try it, run these in two terminals:
#   ratiowatch simulate plant.csv --speed 60
#   ratiowatch run configs/file.yaml
source:
  file: {path: plant.csv}

events:
  key: machine
  time: time
  channels: [flow, pressure, current, voltage, speed, vibration, bearing_temp, motor_temp]

detector:
  reference: 1000
  false_alarm_every: 30d

sinks:
  - log: {}
  - file: {path: alerts.jsonl}

state:
  path: plant.state.db
