"""An operator's day in Chromium, against a real server and real agents."""

import os
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.browser.helpers import check_accessibility, press, sign_in
from tests.processes import PASSWORD, Cluster, hello, paused, until
from tests.programs import need

CANARY = {"max_surge": 1, "max_unavailable": 0, "steps": [{"to": 1, "approve": True}]}
MAKE_VIEWER = f"""
from django.contrib.auth.models import User
User.objects.create_user("viewer", password={PASSWORD!r}).memberships.create(role="viewer")
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("operating")) as cluster:
        cluster.up()
        cluster.agents("a1", options=["--label", "zone=a"])
        cluster.agents("b1", options=["--label", "zone=b"])
        yield cluster


def agents_paused(server):
    """So that a change cannot end before the page has shown it under way."""
    return paused(*(server.processes[name].pid for name in ("a1", "b1")))


def deploy(tab, server, name, version):
    tab.goto(f"{server.url}/services/default/{name}/")
    tab.get_by_role("link", name="Deploy", exact=True).click()
    tab.get_by_label("Value").fill(version)
    press(tab, "Preview")
    expect(tab.locator(".preview ins")).to_have_text(version)
    press(tab, "Deploy")
    tab.wait_for_url(re.compile(r"/rollouts/\d+/"))


def watch_for(tab, text):
    """It must appear by itself: a reload would lose the mark."""
    tab.evaluate("window.marked = true")
    expect(tab.get_by_role("heading", name=text)).to_be_visible()
    assert tab.evaluate("window.marked")


def test_deploy_preview_canary_approve_and_replay(server, tab):
    server.apply(hello(count=3, rollout=CANARY | {"min_ready": "500ms"}))

    deploy(tab, server, "web", "2")
    watch_for(tab, "Step 1 of 1 needs approval")
    assert sorted(server.versions()) == ["1", "1", "2"]
    check_accessibility(tab)

    with agents_paused(server):
        press(tab, "Approve")
        expect(tab.locator("#banner")).to_contain_text("Rolling out revision 2")
    watch_for(tab, "Revision 2 is rolled out")
    assert server.versions() == ["2"] * 3
    expect(tab.locator(".zones .block.new.ready")).to_have_count(3)

    tab.get_by_label("Replay").press("Home")
    expect(tab.locator(".zones .block.old.ready")).to_have_count(3)
    expect(tab.get_by_label("Replay")).to_be_focused()
    assert tab.url.endswith("?moment=0")


def test_a_broken_release_rolls_back(server, tab):
    server.apply(hello("fragile", count=1))

    deploy(tab, server, "fragile", "broken")

    watch_for(tab, "Rolled back to revision 1")
    expect(tab.locator("#failures pre")).to_contain_text("broken on purpose")
    assert server.versions("fragile") == ["1"]
    check_accessibility(tab)


def test_a_drain(server, tab):
    server.apply(hello("mover", count=2, rollout={"min_ready": "1s"}))
    tab.goto(f"{server.url}/fleet/")
    tab.locator(".tile", has_text="a1").click()
    tab.get_by_role("link", name="Drain…").click()
    expect(tab.locator(".plan")).to_contain_text("mover-3 on b1")

    with agents_paused(server):
        press(tab, "Start the drain")
        expect(tab.locator("#emptying")).to_contain_text("still to leave")

    watch_for(tab, "Drained")
    assert {each["host"] for each in server.list("instances")} == {"b1"}
    check_accessibility(tab)
    press(tab, "Activate")
    expect(tab.get_by_role("heading", name="a1 Active")).to_be_visible()


def test_a_viewer_is_refused(server, page):
    server.apply(hello("guarded", count=1))
    env = server.env | {"BERTH_DATA_DIR": str(server.data)}
    shell = [sys.executable, "-m", "django", "shell", "--settings=dashboard.settings"]
    subprocess.run([*shell, "-c", MAKE_VIEWER], env=env, check=True)
    sign_in(page, server.url, "viewer")

    page.goto(f"{server.url}/services/default/guarded/")
    expect(page.get_by_role("link", name="guarded-1")).to_be_visible()
    expect(page.locator("main").locator("button, .button")).to_have_count(0)

    token = page.locator("[name=csrfmiddlewaretoken]").input_value()
    sent = page.request.post(f"{page.url}scale/", form={"count": 5, "csrfmiddlewaretoken": token})
    assert (sent.status, "needs the role operator" in sent.text()) == (403, True)
    assert page.goto(f"{server.url}/fleet/hosts/a1/drain/").status == 403
    expect(page.get_by_role("heading", name="Not allowed")).to_be_visible()
    assert len(server.list("instances", service="guarded")) == 1


def test_a_refresh_disturbs_neither_typing_nor_a_menu_nor_a_click(server, tab):
    def scale(count):
        server.api.post("apply/", json=[{"kind": "Service", "name": "calm", "count": count}])

    scale(1)
    tab.goto(f"{server.url}/services/default/calm/")
    count, rows = tab.get_by_role("spinbutton"), tab.locator("tbody tr")
    tab.get_by_text("More").click()
    count.fill("4")

    scale(2)

    expect(rows).to_have_count(2)
    expect(count).to_be_focused()
    expect(count).to_have_value("4")
    expect(tab.get_by_role("link", name="Rebalance…")).to_be_visible()

    tab.keyboard.press("Escape")
    tab.get_by_role("button", name="Scale").hover()
    tab.mouse.down()
    with tab.expect_response(lambda response: response.status == 200):
        scale(3)
    tab.mouse.up()
    expect(tab.get_by_text("Scaled to 4.")).to_be_visible()

    search = tab.get_by_label("Find by name or host")
    search.press_sequentially("calm-3", delay=80)
    expect(rows).to_have_count(1)
    expect(search).to_be_focused()
    tab.reload()
    expect(search).to_have_value("calm-3")


def test_a_log_is_followed_and_a_change_is_opened(server, tab):
    server.apply(hello("chatty", count=1))
    tab.goto(f"{server.url}/services/default/chatty/instances/chatty-1/")
    tab.request.get(tab.locator(".facts a.mono").get_attribute("href") + "knock")
    expect(tab.locator("#log")).to_contain_text("GET /knock")

    tab.goto(f"{server.url}/activity/?name=chatty")
    tab.get_by_text("Before and after").click()
    expect(tab.locator(".diff")).to_contain_text("run.env.VERSION")
    server.run("scale", "chatty", 0)
    expect(tab.get_by_text("Before and after")).to_have_count(2)
    expect(tab.locator(".diff")).to_be_visible()


def test_searching_a_services_logs_and_running_a_command_and_a_restart(server, tab):
    server.apply(hello("shop", count=2, rollout={"max_unavailable": 1}))
    tab.goto(f"{server.url}/services/default/shop/logs/")
    for each in server.list("instances", service="shop"):
        tab.request.get(f"http://127.0.0.1:{each['port']}/knock-<b>{each['name']}")
    tab.get_by_role("searchbox", name="Search", exact=True).fill("KNOCK")
    expect(tab.locator("#log pre mark")).to_have_text(["knock"] * 2)
    expect(tab.locator("#log pre b")).to_have_text(["shop-1", "shop-2"])
    check_accessibility(tab)

    tab.goto(f"{server.url}/services/default/shop/instances/shop-2/")
    tab.get_by_label("The command").fill('echo "<i>$BERTH_INSTANCE"; exit 3')
    press(tab, "Run")
    expect(tab.locator("#exec pre")).to_have_text("<i>shop-2")
    expect(tab.locator("#exec")).to_contain_text("Exit status 3")
    tab.get_by_role("link", name="Restart…").click()
    press(tab, "Restart it")

    tab.get_by_role("link", name="Logs", exact=True).click()
    until(lambda: "knock" in server.run("logs", "shop", "--previous").stdout)
    tab.get_by_label("Which lines").select_option("previous")
    expect(tab.locator("#log pre b", has_text="shop-1")).to_have_count(0)
    expect(tab.locator("#log pre")).to_contain_text("/knock-")


def test_the_pasted_command_joins_a_host(server, tab, tmp_path):
    need("curl")
    tab.goto(f"{server.url}/fleet/add/")
    tab.get_by_label("Labels").fill("zone=c")
    press(tab, "Make the command")
    command = tab.locator("#command").inner_text().replace("echo sudo -E", "true")
    harmless = "--no-start --unit-dir units --data data --name newcomer"

    subprocess.run(
        f"{command} {harmless}",
        shell=True,
        cwd=tmp_path,
        env={"PATH": os.environ["PATH"]},
        check=True,
    )

    expect(tab.get_by_text("newcomer has joined.")).to_be_visible()
    assert server.api.get("hosts/newcomer/").json()["labels"] == {"zone": "c"}
    server.api.delete("hosts/newcomer/").raise_for_status()


def test_every_page_is_accessible_and_fits_a_phone(server, tab):
    server.apply(hello("shown", count=1))
    service = "/services/default/shown/"
    addresses = ["/", "/services/", "/rollouts/", "/fleet/", "/fleet/capacity/", "/activity/"]
    addresses += [
        service,
        f"{service}revisions/",
        f"{service}placement/",
        "/fleet/what-if/?hosts=a1",
    ]
    for index, address in enumerate(addresses):
        tab.set_viewport_size({"width": 1280, "height": 800})
        tab.goto(server.url + address)
        check_accessibility(tab, ["dark" if index % 2 else "light"])
        tab.set_viewport_size({"width": 360, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") == 360, address


CUT_OFF = """() => [...document.querySelectorAll(".scroll, .tabs, .panel")]
    .filter((each) => each.checkVisibility())
    .filter((each) => each.scrollWidth > each.clientWidth + 1
        || each.getBoundingClientRect().right > innerWidth)
    .map((each) => each.innerText.slice(0, 80))"""


@pytest.mark.parametrize("width", [390, 1280])
def test_a_long_name_cuts_off_no_table_tab_or_panel(server, tab, width):
    name = "a-name-that-was-made-from-a-long-branch-name-and-the-number-1234567"
    resources = {"cpu": "10m", "memory": "64Mi"}
    server.apply(hello(name, count=1, stateful=True, app="long", resources=resources))
    [data], [release] = server.list("data", service=name), server.list("releases", app="long")
    addresses = ["/services/", f"/services/default/{name}/", f"/fleet/hosts/{data['host']}/"]
    addresses += ["/rollouts/", f"/releases/{release['id']}/", "/fleet/data/"]
    tab.set_viewport_size({"width": width, "height": 800})

    for address in addresses:
        tab.goto(server.url + address)
        assert tab.evaluate(CUT_OFF) == [], address
    tab.goto(f"{server.url}/fleet/data/{data['id']}/")
    tab.get_by_text("Move…").click()
    assert tab.evaluate(CUT_OFF) == []


def test_a_phone_shows_where_you_are(server, tab):
    tab.set_viewport_size({"width": 360, "height": 800})
    tab.goto(f"{server.url}/admin/placement/token/")
    for name in ("Admin", "Tokens"):
        link = tab.locator("nav [aria-current]").filter(has_text=name)
        expect(link).to_be_in_viewport(ratio=0.9)


def test_a_notice_while_the_server_cannot_be_reached(server, page):
    sign_in(page, server.url)
    notice = page.get_by_text("The server cannot be reached.")
    page.context.set_offline(True)
    expect(notice).to_be_visible()
    page.context.set_offline(False)
    expect(notice).to_be_hidden()
