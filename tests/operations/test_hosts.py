"""Dismissing, declaring lost and stopping hosts: each asks first, and repair goes on."""

from importlib import import_module

import pytest
from django.apps import apps

from dashboard.pages.attention.listing import needs_attention
from placement.access.actors import BERTH
from placement.agent_api.silence import in_outage
from placement.engine.planning.snapshots import export, load_snapshot
from placement.errors import Conflict
from placement.models import Agent, Host, Service
from placement.operations import hosts
from placement.spec.documents import parse_documents
from placement.spec.fields import Ref
from placement.store.cache import fleet_now
from placement.store.writing import writing
from tests.agent_api.helpers import confirmed, events, losses
from tests.harness import host, service


def silence(berth, names, seconds=31):
    for name in names:
        berth.agents[name].silent = True
    berth.wait(seconds)


def test_dismissing_an_agent_asks_first_and_its_instances_are_replaced(berth):
    berth.join("a", "b")
    berth.deploy(service(count=2))

    plan = confirmed(hosts.apply_event, names=["a"], event="dismissed")
    berth.settle()

    assert losses(plan)["web"].startswith("Dismissing the agent of a stops 1 running instance")
    assert [each["host"] for each in plan["services"][0]["instances"]] == ["b", "b"]
    assert (berth.hosts(), berth.instances().count()) == (["b", "b"], 2)
    assert berth.agents["a"].running == {}


def test_an_empty_host_is_dismissed_at_once_and_only_once(berth):
    berth.join("a")

    for _ in range(2):
        hosts.apply_event(actor=BERTH, names=["a"], event="dismissed")

    assert events("a") == ["host.joined", "host.dismissed"]


def test_what_waits_for_a_dismissed_host_asks_for_attention_and_can_be_deleted(berth):
    berth.join("a")
    berth.deploy(service(count=1, when_lost="wait"), service("stopping", count=1))
    berth.apply(delete=[Ref("Service", "default", "stopping")], yes=True)
    berth.schedule()
    confirmed(hosts.apply_event, names=["a"], event="dismissed")
    berth.settle()

    titles = [each.title for each in needs_attention(BERTH, fleet_now())[0]]
    assert "Instances wait on 1 host without an agent" in titles
    berth.deploy(delete=[Ref("Service", "default", "web")], yes=True)
    assert not Service.objects.exists()


def test_dismissing_an_agent_cuts_its_release_command_off(berth):
    berth.join("a")
    berth.agents["a"].release = {"state": "running"}
    berth.deploy(service(count=1, run={"release": {"command": ["migrate"]}}))

    confirmed(hosts.apply_event, names=["a"], event="dismissed")
    berth.settle()

    assert "cut off" in berth.rollout().message


def test_an_upgrade_replaces_what_an_earlier_dismissal_left_behind(berth):
    berth.join("a", "b")
    berth.deploy(service(count=2))
    with writing() as write:  # all that a dismissal used to do
        Agent.objects.filter(host__name="a").update(host=None)
        Host.objects.update(version=write.stamp(Host))

    import_module("placement.migrations.0004_hosts").resume_repairs(apps, None)
    berth.settle()

    assert berth.hosts() == ["b", "b"]


@pytest.mark.parametrize("when_lost", [None, "wait"])
def test_a_zone_without_agents_does_not_count_for_skew(berth, when_lost):
    berth.join("a", zone="a")
    berth.join("b", zone="b")
    berth.apply(host("imported", labels={"zone": "c"}))

    berth.deploy(service(count=6, when_lost=when_lost, placement={"spread": [{"key": "zone"}]}))

    assert berth.hosts() == [*"aaabbb"]


def test_declaring_hosts_lost_ends_the_wait_for_an_outage(berth):
    berth.join(*"abcd")
    berth.deploy(service(count=4))
    silence(berth, "abc")
    assert (in_outage(), berth.hosts()) == (True, [*"abcd"])

    plan = confirmed(hosts.apply_event, names=[*"abc"], event="lost")
    berth.settle()

    assert "may still be there" in losses(plan)["web"]
    assert (in_outage(), berth.hosts(), berth.instances().listed().count()) == (False, [*"dddd"], 4)
    berth.agents["a"].silent = False
    berth.wait(1)
    assert (berth.agents["a"].running, Host.objects.get(name="a").agent.declared_lost) == (
        {},
        False,
    )


def test_an_outage_does_not_take_a_declaration_back(berth):
    berth.join(*"abcde")
    silence(berth, "abcd")

    hosts.apply_event(actor=BERTH, names=["a"], event="lost")
    berth.wait(5)

    assert [each.name for each in Host.objects.exclude(agent__lost_at=None)] == ["a"]


def test_a_host_that_reports_cannot_be_declared_lost(berth):
    berth.join("a", "b")
    silence(berth, "a")

    with pytest.raises(Conflict, match="Still reporting: b"):
        hosts.apply_event(actor=BERTH, names=["a", "b"], event="lost")


@pytest.mark.parametrize(("fleet", "lost"), [("abcde", "ab"), ("abcde", "abc"), ("abcdef", "abc")])
def test_what_if_says_when_an_outage_would_hold_replacements_back(berth, fleet, lost):
    berth.join(*fleet)
    warnings = hosts.what_if(actor=BERTH, event="lose", hosts=[*lost])["warnings"]

    silence(berth, lost)

    assert bool(warnings) == in_outage() == (fleet + lost == "abcdeabc")


def test_in_a_snapshot_an_unreachable_host_is_silent_from_now_unless_most_are(berth):
    berth.join(*"abc")
    silence(berth, "abc")

    written = load_snapshot(parse_documents([host("a", reachable=False)]))
    exported = load_snapshot(parse_documents(export(fleet_now(), instances=True, now=berth.now)))

    assert (written.host_facts("a").lost_at, exported.host_facts("a").lost_at) == (0, None)


@pytest.mark.parametrize(
    ("shape", "names", "loss"),
    [
        ({"count": 1}, "a", "Stopping a takes its only instance down"),
        ({"count": 1, "stateful": True}, "a", "Stopping a takes its only instance down"),
        ({"count": 2, "rollout": {"max_unavailable": "100%"}}, "ab", "takes all 2 of its"),
        ({"count": 2}, "a", None),
        ({"count": 2}, "ab", None),
        ({"count": 1}, "b", None),
    ],
)
def test_stopping_a_host_asks_before_it_takes_a_service_down(berth, shape, names, loss):
    berth.join("a", "b")
    berth.deploy(service(**shape))
    request = {"names": [*names], "state": "maintenance", "stop": True}

    if loss:
        assert loss in losses(confirmed(hosts.set_state, **request))["web"]
    else:
        hosts.set_state(actor=BERTH, **request)
    berth.settle()

    assert berth.instances().listed().exists() == (not loss)
    assert events(names[0]).count("host.stopping") == 1


def test_a_service_that_lists_a_deleted_host_is_still_repaired(berth):
    berth.join("a", "b", "c")
    berth.deploy(service(count=1, placement={"hosts": [*"abc"]}))
    berth.deploy(delete=[Ref("Host", "", "c")])

    silence(berth, "a")
    berth.wait(121)

    assert berth.hosts() == ["b"]
    assert berth.service().status["conditions"]["Misconfigured"]["status"] is True
