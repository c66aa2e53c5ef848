"""A page says what is wrong, and what comes next."""

import re

import pytest
from django.test import Client

from placement import clock, models
from placement.access.actors import BERTH
from placement.operations import hosts
from tests.harness import WEB, deliver_webhooks, host, service
from tests.pages.scenes import Shown, canary, zones
from tests.servers import origin, stand_in


def test_a_failed_first_deploy_keeps_its_output_while_it_goes_on_crashing(berth, admin):
    zones(berth)
    berth.deploy(service(count=2, version="crash"))
    berth.wait(5)
    models.Failure.objects.update(at=clock.moment())  # as each further crash does

    page = admin.open("rollout", berth.rollout().id)

    assert "boom" in page.text
    assert [each["class"] for each in page.having("id", "block-")] == ["block new failing"] * 2


def test_a_silent_host_counts_down_and_leaves_the_floor_alone(berth, admin):
    zones(berth)
    berth.deploy(service(count=6), service("db", count=6, stateful=True))
    berth.agents["a1"].silent = True
    berth.wait(60)

    page, on_host = admin.open("service", *WEB).text, admin.open("host", "a1").text
    berth.wait(10)

    countdown = re.search(r"1 instance will be replaced in [^.]+\.", page)[0]
    assert f"web: {countdown}" in on_host
    assert "db: 1 instance will wait for it to return." in on_host
    assert "Available 5 floor 6" in page
    assert countdown not in admin.open("service", *WEB).text


def test_history_names_the_action(berth):
    berth.join("h3")
    berth.deploy(service(count=1))
    berth.deploy(service(count=2))
    hosts.set_state(actor=BERTH, names=["h3"], state="cordoned")

    edits = models.Event.objects.filter(type__endswith=".updated").order_by("id")

    assert [each.message for each in edits] == ["Scaled web from 1 to 2.", "Cordoned h3."]


def test_add_a_host_names_only_the_host_that_used_its_token(berth, admin):
    berth.join("mine")
    token = models.Token.objects.get()
    berth.join("other")

    assert admin.open("joined", token.id).text.count("has joined") == 1
    assert "mine has joined" in admin.page.text


def test_a_label_with_a_space_is_one_label(admin):
    admin.open("add-host")
    admin.press("Make the command", labels="site=New York, ssd; zone=a tier=web")

    expected = {"site": "New York", "ssd": "", "zone": "a", "tier": "web"}
    assert models.Token.objects.get().labels == expected


@pytest.mark.parametrize("value", ["New York", 'a,b "c"', "(x)"])
def test_the_fleets_links_select_any_value(berth, admin, value):
    berth.apply(host("here", labels={"site": value}), host("there", labels={"site": "b"}))
    [link] = [each for each in admin.open("host", "here").links if "selector" in each]

    links = admin.open(link).links

    assert "/fleet/hosts/here/" in links
    assert "/fleet/hosts/there/" not in links


def test_an_acknowledged_item_is_set_aside_until_it_happens_again(berth, admin, visit):
    zones(berth)
    viewer, agent = visit("viewer"), berth.agents["a1"]
    agent.silent = True
    berth.wait(60)
    assert "Acknowledge" not in viewer.open("overview").buttons

    admin.open("overview")
    admin.press("Acknowledge")
    berth.wait(60)

    assert "1 host is unreachable Acknowledged by admin-everywhere" in viewer.open("overview").text
    for agent.silent in (False, True):
        berth.wait(60)
    assert "Acknowledge" in admin.open("overview").buttons


def test_an_operator_acknowledges_only_the_items_of_its_project(berth, admin, visit):
    zones(berth)
    berth.agents["a1"].silent = True
    berth.wait(60)
    _, fields = admin.open("overview").buttons["Acknowledge"]

    assert visit("operator", "default").client.post("/acknowledge/", fields).status_code == 403


def test_a_webhook_shows_its_deliveries_and_asks_for_attention(berth, admin):
    with stand_in(status=500) as receiver:
        hook = {"kind": "Webhook", "name": "chat", "url": receiver.url, "format": "slack"}
        berth.apply(origin(receiver.url), hook)
        assert "Nothing sent yet" in admin.open("admin:placement_webhook_changelist").text
        berth.join("a")
        for _ in range(3):
            deliver_webhooks()
            berth.now += 4
        assert "The webhook chat is failing It answered 500." in admin.open("overview").text

        receiver.status = 200
        admin.open("deliveries", "chat")
        page = admin.press("Send a test")
        deliver_webhooks()

    assert "The test was delivered." in page.text
    assert page.text.count("host.joined It answered 500.") == 3
    assert "is failing" not in admin.open("overview").text


def test_a_page_that_follows_a_log_outlives_the_instance(berth, admin):
    berth.join("a")
    berth.deploy(service(count=1))
    admin.open("instance", *WEB, "web-1")
    berth.deploy(service(count=0), yes=True)

    poll = Shown(admin.client.get(admin.address, headers={"HX-Request": "true"}))

    assert "Gone" in poll.text
    assert any("data-as-shown" in attributes for _, attributes in poll.elements)


def test_a_button_pressed_after_the_session_ended_leads_back_to_its_page(berth):
    zones(berth)
    page = f"/rollouts/{canary(berth).id}/"

    answer = Client().post(
        "/services/default/web/promote/", headers={"Referer": f"http://testserver{page}"}
    )

    assert answer["Location"] == f"/login/?next={page}"


def test_one_search_finds_services_hosts_and_instances(berth, admin):
    berth.join("web-host")
    berth.deploy(service(count=1), service("db", count=1))

    page = admin.open("search", q="WEB")

    assert "web Service in default web-host Host web-1 Instance on web-host" in page.text
    assert "db" not in page.text.split()
