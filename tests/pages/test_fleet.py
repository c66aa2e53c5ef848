"""The map, a host's page, forecasts and adding a host."""

import hashlib
import shlex

import pytest

from placement import clock, models
from placement.access.actors import find_token
from tests.harness import host, service
from tests.pages.scenes import Shown, canary, zones


def tiles(page):
    found = page.having("class", "tile ")
    return {each["href"].split("/")[-2]: each["class"].split()[1] for each in found}


def test_the_map_is_coloured_by_state_load_or_revision(berth, admin):
    berth.join("a1", "a2", "a3", "a4")
    canary(berth, count=2, placement={"hosts": ["a1", "a2"]}, resources={"cpu": "3"})
    berth.deploy(service("big", count=1, placement={"hosts": ["a3"]}, resources={"cpu": "7500m"}))
    berth.deploy(host("a3", state="cordoned"))
    berth.agents["a4"].silent = True
    berth.wait(40)

    def colours(by):
        return list(tiles(admin.open("fleet", colour=by)).values())

    assert colours("state") == ["good", "good", "warn", "bad"]
    assert colours("load") == ["load-1", "load-1", "bad", "load-0"]
    assert colours("revision") == ["accent", "warn", "accent", "load-0"]
    assert list(tiles(admin.open("fleet", state="unreachable"))) == ["a4"]


def test_the_map_groups_by_any_label_and_filters(berth, admin):
    zones(berth, 3)
    berth.join("d1", "d2", rack="7")
    assert "rack 7 2 hosts What if lost? d1" in admin.open("fleet", by="rack").text
    assert "No rack 3 hosts" in admin.page.text
    assert list(tiles(admin.open("fleet", selector="zone in (a,c)"))) == ["a1", "c1"]
    assert list(tiles(admin.open("fleet", q="D2"))) == ["d2"]
    assert admin.open("fleet", selector="zone in (").having("id", "problem")


def test_a_drain_is_previewed_and_followed(berth, admin):
    zones(berth, 3)
    berth.deploy(service(count=2))
    assert "web-3 on c1" in admin.open("drain", "a1").text

    assert "Draining: 1 instance still to leave" in admin.press("Start the drain").text
    berth.settle()

    assert "Drained Nothing runs here" in admin.open("host", "a1").text
    assert berth.hosts() == ["b1", "c1"]
    assert "a1 Active" in admin.press("Activate").text


def test_cordon_and_maintenance(berth, admin):
    zones(berth, 3)
    berth.deploy(service(count=3))
    admin.open("host", "a1")
    assert "a1 Cordoned" in admin.press("Cordon").text
    assert "a1 In maintenance" in admin.press("Keep the instances running").text
    assert not models.Host.objects.get(name="a1").halt
    assert "Stopping: 1 instance still running" in admin.press("Stop the instances").text
    berth.settle()
    assert "safe to switch off" in admin.open("host", "a1").text


def test_strays_and_a_reinstalled_host(berth, admin):
    berth.join("a1")
    models.Agent.objects.update(strays={"default/ghost-1": ["start", "ready", 1]})
    assert "default/ghost-1" in admin.open("host", "a1").text
    assert "They have been told to stop." in admin.press("Stop them").text

    models.Agent.objects.update(reachable=False)
    assert "/fleet/hosts/a1/forget-agent/" in admin.open("host", "a1").links
    admin.open("forget-agent", "a1")
    assert "a1 Active No agent" in admin.press("Dismiss it").text
    assert not models.Host.objects.get().joined


def test_what_if(berth, admin):
    zones(berth)
    berth.deploy(service(count=2))
    assert "If 2 hosts are lost a1, a2" in admin.open("what-if", hosts="zone=a").text
    assert "web-4 on b2" in admin.page.text
    assert "If 1 host is drained" in admin.open("what-if", hosts="a1", event="drain").text
    assert "No host has that name" in admin.open("what-if", hosts="zone=x").text


def test_capacity_advice(berth, admin):
    berth.join("a1", "a2")
    berth.deploy(service(count=1, resources={"cpu": "5"}))
    assert "1 host could be drained" in admin.open("capacity", spare=1).text
    berth.deploy(service(count=5, resources={"cpu": "5"}))
    assert "Add 3 hosts like a1" in admin.open("capacity", like="a1").text
    assert 'Did you mean "a1"?' in admin.open("capacity", like="a1x").text


@pytest.mark.parametrize("labels", ["zone=a, tier=it's", " zone = a;tier=it's\t"])
def test_the_command_that_adds_a_host(berth, admin, client, settings, labels):
    settings.PUBLIC_URL = "https://berth.example.com"
    admin.open("add-host")
    assert not models.Token.objects.exists()

    text = admin.press("Make the command", labels=labels, hosts=2).text

    command = text[text.index("curl") : text.index("It fetches")]
    fetch, check, install = map(shlex.split, command.split("&&"))
    token = find_token(install[install.index("--join") + 1])
    assert fetch[-1] == "https://berth.example.com/agent.pyz"
    assert check[1].split()[0] == hashlib.sha256(client.get("/agent.pyz").content).hexdigest()
    assert install[-2:] == ["--label=zone=a", "--label=tier=it's"]
    assert (token.role, token.max_uses) == ("join", 2)
    assert token.expires_at.timestamp() == clock.now() + 3_600


def test_a_bad_label_makes_no_token(berth, admin):
    page = Shown(admin.client.post("/fleet/add/", {"labels": "zone!=a", "hosts": 1}))
    assert page.having("class", "errorlist")
    assert not models.Token.objects.exists()


@pytest.mark.parametrize(
    ("address", "answer"),
    [
        ("/fleet/what-if/?hosts=a1", "web-3 on b1"),
        ("/fleet/hosts/a1/drain/", "web-3 on b1"),
        ("/services/default/web/rebalance/", "web-3 on b1"),
        ("/fleet/capacity/?like=a1", "Every instance has a place"),
        ("/fleet/capacity/?spare=1", "could be drained"),
    ],
)
def test_a_page_comes_before_its_forecast(berth, admin, address, answer):
    berth.join("a1")
    berth.deploy(service(count=2))
    berth.join("b1")

    response = admin.client.get(address)

    first = Shown(response)
    assert "HX-Request" in response["Vary"]
    assert answer not in first.text
    [awaited] = first.having("class", "forecasting")
    assert answer in admin.open(address).text
    assert len(admin.page.having("id", awaited["id"])) == 2


@pytest.mark.parametrize("address", ["/", "/fleet/"])
@pytest.mark.parametrize(("project", "links"), [(None, 1), ("default", 0)])
def test_only_viewers_of_every_project_are_offered_capacity_advice(
    berth, visit, address, project, links
):
    berth.join("a1")

    page = visit("viewer", project).open(address)

    assert len(page.having("href", "/fleet/capacity/")) == links
