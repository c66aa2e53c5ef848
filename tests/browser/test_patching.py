"""A host rollout in Chromium. The hosts are simulated, so they only pretend to run its command."""

import pytest
from playwright.sync_api import expect

from tests.browser.helpers import check_accessibility, press
from tests.processes import Cluster, hello


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("patching")) as cluster:
        cluster.up().simulate(12)
        cluster.apply(
            hello(count=6),
            hello("db", count=1, stateful=True),
            {"kind": "Freeze", "name": "sale", "end": "2090-01-01T00:00:00Z"},
            options=("--wait", "--override-freeze", "The first deploy"),
        )
        yield cluster


def test_it_is_previewed_watched_and_replayed(server, tab):
    tab.goto(f"{server.url}/fleet/patching/")
    tab.get_by_role("link", name="Patch hosts").click()
    tab.get_by_label("Every host").check()
    tab.get_by_label("Command").fill("true")
    press(tab, "Preview")
    expect(tab.locator("#preview")).to_be_focused()
    tab.reload()
    expect(tab.get_by_text("Your unsaved edits are back.")).to_be_visible()
    press(tab, "Preview")
    expect(tab.locator("#preview")).to_contain_text("12 hosts in")
    check_accessibility(tab, ["light"])

    press(tab, "Start, and take 1 service down")
    tab.get_by_text("Abort…").click()
    expect(tab.get_by_text("Nothing that a command did is undone")).to_be_visible()
    tab.keyboard.press("Escape")
    tab.get_by_text("Pass the freeze…").click()
    tab.get_by_label("Why can it not wait?").fill("A security fix")
    press(tab, "Go on during the freeze")
    expect(tab.locator("#banner")).to_contain_text("12 of 12 hosts done")
    check_accessibility(tab, ["light"])

    tab.get_by_label("Replay").fill("0")
    expect(tab.locator("#map .legend")).to_have_text("Pending 12")
