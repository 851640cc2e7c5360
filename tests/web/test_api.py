import pytest

from monitor.config.schema import HttpConfig
from monitor.errors import UserError
from monitor.secrets import Secret
from tests.pipeline.parts import events, make_fleet, unsaved
from tests.web.live import AUTHORISED, request, running

RELEARN = {"action": "relearn", "keys": ["a"]}
MUTE = {"action": "mute", "keys": ["a"]}


@pytest.fixture(scope="module")
def live():
    with running() as live:
        live.feed(events("a", 300), events("b", 300), events("b", 40, 300, shift=20), events("c", 5))
        yield live


def test_reads_the_fleet_a_key_and_the_open_alerts(live):
    fleet = request(live.url, "/api/fleet?limit=2")[1]["fleet"]
    assert [(row["key"], row["state"]) for row in fleet["keys"]] == [("b", "incident"), ("a", "normal")]
    assert (fleet["matching"], fleet["totals"]["events"], fleet["totals"]["open"]) == (3, 645, 1)
    assert [row["key"] for row in request(live.url, "/api/fleet?search=C")[1]["fleet"]["keys"]] == ["c"]
    view = request(live.url, "/api/key?key=b")[1]["view"]
    assert view["channels"][0]["y"][-40:] == pytest.approx(events("b", 40, 300, 20).values[:, 0], abs=1e-4)
    assert [view["incidents"][0]["alert"]] == request(live.url, "/api/alerts")[1]
    assert [request(live.url, path)[0] for path in ("/api/key?key=z", "/api/fleet?limit=x", "/x")] == [
        404,
        400,
        404,
    ]


def test_an_onset_is_still_shown_once_the_engine_has_forgotten_it():
    fault = events("a", 40, 300, shift=20)
    with running() as live:
        live.feed(events("a", 300), fault, events("a", 3000, 340))
        incident = request(live.url, "/api/key?key=a")[1]["view"]["incidents"][0]
    comparison = incident["comparisons"][0]
    assert [sum(comparison["before"][:20]), sum(comparison["during"][20:])] == pytest.approx([1, 1], abs=1e-3)
    assert incident["clip"][0]["y"][-40:] == pytest.approx(fault.values[:, 0], abs=1e-4)


def test_an_incident_on_a_channel_that_the_config_has_lost_does_no_harm():
    stuck, before = events("a", 100, 300), make_fleet(channels=("old", "temp"))
    stuck.values[:, 0] = 0.25
    before.update(events("a", 300))
    before.update(stuck)
    with running() as live:
        live.loop.emit(live.loop.fleet.restore(unsaved(before)))
        live.feed(events("a", 10, 400), events("a", 10, 410))
        incidents = request(live.url, "/api/key?key=a")[1]["view"]["incidents"]
    assert ("stuck", []) in [(incident["alert"]["kind"], incident["comparisons"]) for incident in incidents]


def test_a_stuck_sensor_is_drawn_at_its_value():
    stuck = events("a", 100, 300)
    stuck.values[:, 0] = 0.25
    with running() as live:
        live.feed(events("a", 300), stuck)
        flow = request(live.url, "/api/key?key=a")[1]["view"]["channels"][0]
    assert flow["y"][-100:] == pytest.approx([0.25] * 100, abs=1e-4)


@pytest.mark.parametrize(
    ("body", "headers", "status", "message"),
    [
        (RELEARN, {}, 401, "token"),
        (RELEARN, {"Authorization": "Bearer é"}, 401, "token"),
        (RELEARN, AUTHORISED | {"Host": "monitor.example"}, 403, "localhost"),
        (b"", AUTHORISED | {"Content-Length": str(10**9)}, 413, "MB"),
        (b"{", AUTHORISED, 400, "not JSON"),
        (b"[" * 100_000, AUTHORISED, 400, "not JSON"),
        ({"action": "acept", "keys": ["a"]}, AUTHORISED, 400, "one of accept"),
        (RELEARN | {"keys": []}, AUTHORISED, 400, "at least 1"),
        (RELEARN | {"duration": "1h"}, AUTHORISED, 400, "Only a mute"),
        (MUTE, AUTHORISED, 400, "needs either"),
        (MUTE | {"duration": "soon"}, AUTHORISED, 400, "not a duration"),
        (MUTE | {"duration": "9y"}, AUTHORISED, 400, "within a year"),
        (MUTE | {"end": "2020-01-01T00:00:00Z"}, AUTHORISED, 400, "in the future"),
        (MUTE | {"end": "2099-01-01T00:00:00"}, AUTHORISED, 400, "with its zone"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_command_is_explained_and_changes_nothing(live, body, headers, status, message):
    found, reply, _ = request(live.url, "/api/commands", body, headers)
    assert found == status and message in reply["error"]
    assert live.loop.fleet.orders == {}


def test_without_a_token_nothing_can_be_changed_and_a_weak_one_is_refused(monkeypatch):
    with running(token=None) as live:
        assert request(live.url, "/api/commands", RELEARN, {"Authorization": "Bearer None"})[0] == 403
    monkeypatch.setenv("TOKEN", "")
    with pytest.raises(UserError, match="16 or more"):
        HttpConfig(token=Secret(env="TOKEN")).read_token()


def test_a_site_that_points_its_own_name_here_reads_nothing(live):
    assert request(live.url, "/api/fleet", headers={"Host": "monitor.example:9464"})[0] == 403
    status, _, headers = request(live.url, "/api/fleet", headers={"Host": "localhost:9464"})
    assert (status, headers["X-Frame-Options"]) == (200, "DENY")
