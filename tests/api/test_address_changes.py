"""An agent's address changes while it runs instances: docs/hosts.md."""

import pytest
from django.urls import reverse

from placement.access.actors import BERTH
from placement.models import Event
from placement.operations import hosts, restoring
from placement.operations.instances import restart_instance
from placement.store.addresses import listed_instances
from tests.harness import host, service

OLD, NEW = "127.0.0.1", "127.0.0.2"


def change_address(berth, name="a", *, keeps_old=True):
    """Gives the starts with the old address. One is taken out when it gets the new one."""
    agent = berth.agents[name]
    agent.about = {"address": NEW}
    agent.former = {start: OLD for start, _ in agent.running.values() if keeps_old}
    return agent.former


def starts(berth, name="web"):
    return set(berth.instances(name).values_list("start", flat=True))


def addresses(berth, name="web"):
    return [each.host for each in listed_instances(berth.service(name))]


def discovered(api):
    return [each["targets"][0].partition(":")[0] for each in api.get("discovery/prometheus/")]


@pytest.mark.parametrize(
    ("fields", "fewest"),
    [
        pytest.param({}, 3, id="a successor starts first"),
        pytest.param({"rollout": {"max_surge": 0, "max_unavailable": 1}}, 2, id="in place"),
        pytest.param({"stateful": True}, 2, id="stateful"),
    ],
)
def test_each_is_listed_where_it_listens_until_the_budget_lets_it_restart(berth, fields, fewest):
    berth.join("a")
    berth.deploy(service(count=3, **fields))
    old, ready = change_address(berth), []

    def look():
        running = dict(berth.instances().values_list("name", "start"))
        listed = listed_instances(berth.service())
        assert all(each.host == old.get(running[each.name], NEW) for each in listed)
        ready.append(len(listed))

    berth.settle(look)

    assert (addresses(berth), min(ready)) == ([NEW] * 3, fewest)
    assert berth.service().status["settled"]
    assert Event.objects.get(type="instance.restart").message == (
        f"The address of a has changed from {OLD} to {NEW}, so web-1, web-2 and web-3 must restart."
    )


def test_every_list_has_the_former_address_while_the_agent_reports_it(berth, api, client):
    berth.join("a")
    berth.deploy(service(count=1))
    client.force_login(berth.user("admin"))

    def everywhere():
        berth.exchange()
        (shown,) = api.get("instances/")["results"]
        assert f"http://{shown['address']}:20000/" in client.get(reverse("host", args=["a"])).text
        return {shown["address"], *discovered(api), *addresses(berth)}

    former = change_address(berth)
    assert everywhere() == {OLD}
    former.clear()
    assert everywhere() == {NEW}


def test_the_address_in_a_hosts_document_comes_first(berth, api, client):
    berth.join("a")
    berth.deploy(service(count=1), host("a", address="a.example.com"))
    client.force_login(berth.user("admin"))

    change_address(berth)
    berth.exchange()

    assert addresses(berth) == discovered(api) == ["a.example.com"]
    assert "http://a.example.com:20000/" in client.get(reverse("host", args=["a"])).text


def test_an_instance_that_needs_no_former_address_keeps_running(berth):
    berth.join("a")
    berth.deploy(service(count=1, stateful=True))
    before = starts(berth)

    change_address(berth, keeps_old=False)
    berth.settle()

    assert (starts(berth), addresses(berth)) == (before, [NEW])


def test_a_held_canary_does_not_grow(berth):
    berth.join("a")
    berth.deploy(service(count=3))
    berth.deploy(service(count=3, version=2, rollout={"steps": [{"to": 1, "approve": True}]}))

    change_address(berth)
    berth.settle()

    assert (berth.revisions(), addresses(berth)) == ([1, 1, 2], [NEW] * 3)
    assert berth.rollout().waiting_for == "approval"


def test_a_drain_moves_them_instead(berth):
    berth.join("a")
    berth.deploy(service(count=2))
    berth.join("b")
    hosts.set_state(actor=BERTH, names=["a"], state="draining")

    change_address(berth)
    berth.exchange()
    berth.settle()

    assert (berth.hosts(), berth.service().last_instance) == (["b", "b"], 4)


def test_a_cancelled_restart_is_not_asked_for_again(berth):
    berth.join("a")
    berth.deploy(service(count=1))
    change_address(berth)
    berth.exchange()

    restart_instance(actor=BERTH, project="default", name="web-1", cancel=True)
    berth.agents["a"].active = {"default/web-1"}  # news, for another report
    berth.settle()

    assert addresses(berth) == [OLD]


def test_after_a_restore_they_keep_their_address_until_scheduling_resumes(berth, api):
    berth.join("a")
    berth.deploy(service(count=2))
    running = berth.agents["a"].running
    running["default/web-7"] = running.pop("default/web-2")  # replaced since the backup
    change_address(berth)

    restoring.hold()
    berth.settle()
    assert discovered(api) == [OLD, OLD]

    restoring.resume_scheduling(actor=BERTH)
    assert discovered(api) == [OLD, OLD]
    berth.settle()
    assert discovered(api) == [NEW, NEW]
