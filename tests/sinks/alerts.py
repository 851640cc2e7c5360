from monitor.engine.alerts import Alert, ChannelShare


def alert(name="1", **fields):
    usual = {
        "status": "firing",
        "kind": "change",
        "severity": "warning",
        "key": "pump",
        "time": "2020-01-01T00:00:09Z",
        "onset": "2020-01-01T00:00:00Z",
        "event": 9,
        "onset_event": 1,
        "score": 2.0,
        "summary": "flow fell.",
        "channels": [ChannelShare("flow", 1.0, 32.0, 28.0)],
    }
    return Alert(id=name, **usual | fields)
