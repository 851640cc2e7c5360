"""What must hold once a release's saved state has been opened, and the rest of its readings judged."""

import json

import pytest

from tests.released.save import HERE, MUTE

each_release = pytest.mark.parametrize(
    "release", [path.parent for path in sorted(HERE.glob("*/in.csv"))], ids=lambda path: path.name
)


def assert_continued(loop, webhook):
    assert loop.fleet.monitors["default"].status().events.tolist() == [600]
    assert loop.fleet.orders["pump"].windows == [MUTE.window]
    alerts = [json.loads(body) for _, _, body in webhook.requests]
    story = [(alert["status"], alert["channels"][0]["name"], alert["onset_event"]) for alert in alerts]
    # The first was owed to the webhook, and the second closes the incident that was open.
    assert list(dict.fromkeys(story)) == [
        ("firing", "flow", 301),
        ("resolved", "flow", 301),
        ("firing", "temp", 551),
    ]
    assert len({alert["id"] for alert in alerts}) == 2
