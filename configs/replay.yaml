# Try settings on recorded data before the daemon gets them:
#   ratiowatch simulate plant.csv
#   ratiowatch replay plant.csv --config configs/replay.yaml
events:
  key: machine
  time: time
  ignore: [speed]

detector:
  false_alarm_every: 30d
  per_channel:
    vibration: {direction: up}      # a pump that runs more smoothly pages nobody
    bearing_temp: {high: 85}        # an incident however slowly it is reached
    voltage: {min_change: 10}       # in the channel's own units
