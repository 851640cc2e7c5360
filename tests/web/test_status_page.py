import pytest
from playwright.sync_api import expect

from tests.pipeline.parts import events
from tests.servers import web_server
from tests.web.browser import NASTY_CHANNEL, NASTY_KEY
from tests.web.live import TOKEN, running


@pytest.fixture
def live():
    with running(channels=(NASTY_CHANNEL, "temp")) as live:
        yield live


def confirm(page, action, **fields):
    page.click(f"#{action}")
    for name, value in fields.items():
        page.fill(f"[name={name}]", value)
    page.click("#ask-confirm")


def test_an_operator_sees_an_incident_arrive_then_mutes_and_accepts_it(live, page):
    page.goto(live.url)
    expect(page.locator("#absent")).to_have_text("No events have arrived yet.")
    live.feed(events("calm", 300), events(NASTY_KEY, 300), events(NASTY_KEY, 40, 300, shift=20))
    expect(page.locator("#story")).to_contain_text("still open")
    assert page.locator("#keys b").all_text_contents() == [NASTY_KEY, "calm"]
    assert page.text_content("#key") == NASTY_KEY
    assert page.text_content("#names b") == page.text_content("figcaption b") == NASTY_CHANNEL
    assert page.evaluate("chart.data.map(line => line.y.length)")[-1] > 100

    confirm(page, "mute", duration="2h", reason="<img src=x>", token="a wrong token")
    expect(page.locator("#ask-error")).to_have_text("The token is missing or wrong.")
    page.fill("[name=token]", TOKEN)
    page.click("#ask-confirm")
    expect(page.locator("#orders")).to_contain_text("UTC: <img src=x>")
    expect(page.locator("#badges")).to_contain_text("muted")
    confirm(page, "unmute")
    expect(page.locator("#orders")).to_be_hidden()
    confirm(page, "accept")
    expect(page.locator("#story")).to_contain_text("accepted after")
    assert [alert.status for alert in live.alerts][-3:] == ["resolved", "firing", "accepted"]
    assert page.locator("img").count() == 0


def test_a_link_s_token_leaves_the_address_and_a_lost_monitor_is_reported(page):
    with running() as live:
        live.feed(events("a", 300))
        page.goto(f"{live.url}/#token={TOKEN}")
        confirm(page, "relearn")
        expect(page.locator("#badges")).to_contain_text("Needs 200 more events")
        assert TOKEN not in page.url
    expect(page.locator("#banner")).to_contain_text("Cannot reach the monitor")


def test_another_site_s_page_can_neither_command_nor_read(live, page):
    live.feed(events("a", 300))
    attempt = """async ([url, token]) => {
        const body = JSON.stringify({action: "relearn", keys: ["a"]});
        const post = (options) => fetch(`${url}/api/commands`, {method: "POST", body, ...options});
        const headers = {Authorization: `Bearer ${token}`};
        const tries = [post({headers}), post({headers, mode: "no-cors"}), fetch(`${url}/api/fleet`)];
        return (await Promise.allSettled(tries)).map((each) => each.value?.type ?? "blocked");
    }"""
    with web_server() as other:
        page.goto(other.url)
        assert page.evaluate(attempt, [live.url, TOKEN]) == ["blocked", "opaque", "blocked"]
    assert live.loop.fleet.orders == {}
