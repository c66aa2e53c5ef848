"""Updates in a fleet that is nearly full, and repair after the loss of a zone."""

import pytest

from placement import models
from placement.access.actors import BERTH
from placement.engine.state.values import Key
from placement.errors import NeedsConfirmation
from placement.operations import documents, rollouts
from placement.spec.fields import Ref
from tests.harness import service

S00 = Key("default", "s00")
TAINT = {"key": "old", "effect": "NoSchedule"}


def singles(number, version, **fields):
    fields = {"count": 1, "resources": {"cpu": 1}} | fields
    return [service(f"s{n:02}", version=version, **fields) for n in range(number)]


@pytest.mark.parametrize("rollout", [{}, {"max_surge": 1}], ids=["default", "given"])
def test_updates_take_turns_with_the_room_for_their_surge(berth, rollout):
    berth.join("a", "b", "c")
    berth.deploy(*singles(20, 1, rollout=rollout))

    def all_serve():
        serving = models.Instance.objects.filter(goal="run", ready_at__isnull=False)
        assert len({*serving.values_list("service", flat=True)}) == 20
        assert not models.Rollout.objects.filter(state="blocked").exists()

    plan = documents.preview(actor=BERTH, documents=singles(20, 2, rollout=rollout))
    berth.apply(*singles(20, 2, rollout=rollout))
    berth.schedule()
    assert models.Rollout.objects.filter(waiting_for="room").count() == 16
    berth.settle(all_serve)

    assert [*models.Instance.objects.values_list("revision", flat=True)] == [2] * 20
    steps = [[step[0]["action"] for step in each["steps"] if step] for each in plan["services"]]
    assert steps == [["add", "remove"]] * 20


def test_the_room_of_a_rollout_that_fails_is_used_next(berth):
    berth.join("a")
    berth.deploy(*singles(7, 1))
    berth.deploy(*singles(1, "hang", rollout={"deadline": 60}))
    berth.deploy(singles(2, 2, rollout={"deadline": 10})[1])
    assert (berth.rollout("s01").waiting_for, berth.revisions("s01")) == ("room", [1])

    berth.wait(90)

    assert (berth.rollout("s01").state, berth.revisions("s01")) == ("succeeded", [2])


@pytest.mark.parametrize(
    ("running", "batch", "asks"),
    [
        pytest.param(8, singles(1, 2), True, id="full"),
        pytest.param(7, singles(1, 2), False, id="room for one"),
        pytest.param(
            7, [*singles(1, 2), service("a", count=1, resources={"cpu": 1})], True, id="taken first"
        ),
        pytest.param(8, singles(1, 2, rollout={"max_unavailable": 1}), False, id="allowed"),
        pytest.param(8, singles(1, 1, resources={"cpu": 0.5}), False, id="the same process"),
    ],
)
def test_downtime_for_lack_of_room_needs_confirmation(berth, running, batch, asks):
    berth.join("a")
    berth.deploy(*singles(running, 1))

    if asks:
        with pytest.raises(NeedsConfirmation) as refusal:
            berth.apply(*batch)
        assert "down during its update" in refusal.value.plan["losses"][0]["message"]
    berth.deploy(*batch, yes=asks)

    assert berth.revisions("s00") == [2]


def test_downtime_is_shown_and_confirmed_beside_another_loss(berth):
    berth.join("a", "b", capacity={"cpu": 1_000, "memory": 2**30})
    berth.deploy(*singles(1, 1, count=2))
    change = {"documents": singles(1, 2), "deletions": [Ref("Host", "", "b")]}

    plan = documents.preview(actor=BERTH, **change)
    documents.apply(actor=BERTH, confirm=plan["id"], **change)
    berth.settle()

    assert [each["message"].split(",")[0] for each in plan["losses"]] == [
        "Deleting b drops 1 running instance at once. A drain would move them first.",
        "It would be down during its update",
    ]
    assert (berth.rollout("s00").state, berth.revisions("s00")) == ("succeeded", [2])


def stays_up(berth, name="s00"):
    def check():
        serving = models.Instance.objects.filter(goal="run", ready_at__isnull=False)
        assert serving.filter(service__name=name).exists()

    return check


@pytest.mark.parametrize("taken_by", ["a new service", "a cordon"])
def test_an_update_accepted_without_downtime_waits_if_its_room_goes(berth, taken_by):
    berth.join("a")
    berth.deploy(*singles(8, 1))
    berth.join("b")
    berth.deploy(service("filler", count=7, resources={"cpu": 1}))
    berth.apply(*singles(1, 2))
    rollouts.pause(actor=BERTH, key=S00)
    if taken_by == "a cordon":
        berth.apply({"kind": "Host", "name": "b", "state": "cordoned"})
    else:
        berth.deploy(service("late", count=1, resources={"cpu": 1}))

    rollouts.resume(actor=BERTH, key=S00)
    berth.settle(stays_up(berth))

    assert (berth.rollout("s00").state, berth.revisions("s00")) == ("blocked", [1])
    assert "max_unavailable" in berth.rollout("s00").message
    berth.join("c")
    berth.settle(stays_up(berth))
    assert (berth.rollout("s00").state, berth.revisions("s00")) == ("succeeded", [2])


@pytest.mark.parametrize("accepted", ["before", "after"])
@pytest.mark.parametrize(
    ("hosts", "port", "closed"),
    [
        pytest.param("a", "auto", {"name": "a", "state": "cordoned"}, id="its own, cordoned"),
        pytest.param("a", "auto", {"name": "a", "taints": [TAINT]}, id="tainted"),
        pytest.param("ab", 8080, {"name": "b", "state": "cordoned"}, id="the other, cordoned"),
        pytest.param("ab", 8080, {"name": "b", "state": "maintenance"}, id="in maintenance"),
    ],
)
def test_hosts_that_are_out_of_service_are_a_lack_of_room(berth, hosts, port, closed, accepted):
    first, second = (singles(1, version, run={"port": port}) for version in (1, 2))
    host = {"kind": "Host", "capacity": {"cpu": 8}} | closed
    berth.join(*hosts)
    berth.deploy(*first)

    if accepted == "before":
        berth.apply(*second)
        berth.apply(host)
        berth.settle(stays_up(berth))
        assert (berth.rollout("s00").state, berth.revisions("s00")) == ("blocked", [1])
        berth.apply(host | {"state": "active", "taints": []})
        berth.settle(stays_up(berth))
    else:
        berth.deploy(host)
        with pytest.raises(NeedsConfirmation) as refusal:
            berth.apply(*second)
        assert "down during its update" in refusal.value.plan["losses"][0]["message"]
        berth.deploy(*second, yes=True)

    assert (berth.rollout("s00").state, berth.revisions("s00")) == ("succeeded", [2])


def test_shrinking_to_one_in_a_full_fleet_keeps_one_serving(berth):
    berth.join("a")
    berth.deploy(*singles(1, 1, count=8))

    berth.apply(*singles(1, 2))
    berth.settle(stays_up(berth))

    assert berth.revisions("s00") == [2]


def test_going_back_does_not_wait_for_room(berth):
    berth.join("a")
    berth.deploy(*singles(1, 1))
    berth.deploy(*singles(1, 2))
    berth.deploy(service("filler", count=7, resources={"cpu": 1}))

    rollouts.undo(actor=BERTH, key=S00)
    berth.settle()

    assert berth.revisions("s00") == [1]


def test_a_fixed_port_is_no_lack_of_room(berth):
    berth.join("a")
    berth.deploy(service(count=1, run={"port": 8080}))

    berth.deploy(service(count=1, version=2, run={"port": 8080}))

    assert berth.revisions() == [2]


def test_repair_does_not_wait_for_the_last_host_of_a_zone(berth):
    for zone in "abc":
        berth.join(*(f"{zone}{n}" for n in range(8)), zone=zone)
    berth.deploy(
        service(count=6, when_lost={"replace_after": 0}, placement={"spread": [{"key": "zone"}]})
    )
    for n in range(8):
        berth.agents[f"a{n}"].silent = True

    for _ in range(42):
        berth.wait(1)

    assert models.Agent.objects.filter(lost_at__gt=berth.now).count() > 3
    assert [name[0] for name in berth.hosts()] == [*"bbbccc"]


@pytest.mark.parametrize(
    ("when_lost", "silent", "seconds", "ending"),
    [
        pytest.param(
            {"replace_after": 60},
            "a",
            35,
            " 2 instances down on 2 silent hosts (a0 and a1), and replaced if the silence lasts.",
            id="none is lost yet",
        ),
        pytest.param(
            {"replace_after": 0},
            "a",
            33,
            " 1 instance down on 1 silent host (a1), and replaced if the silence lasts.",
            id="one is lost",
        ),
        pytest.param({"replace_after": 0}, "a", 40, "", id="all are lost"),
        pytest.param(
            "wait", "a", 40, " 2 instances down on 2 silent hosts (a0 and a1).", id="wait"
        ),
        pytest.param(
            {"replace_after": 0},
            "ab",
            40,
            " 4 instances down on 4 silent hosts (a0, a1, b0 and 1 more).",
            id="an outage",
        ),
    ],
)
def test_a_service_names_the_silent_hosts_that_it_waits_for(
    berth, when_lost, silent, seconds, ending
):
    for zone in "abc":
        berth.join(f"{zone}0", f"{zone}1", zone=zone)
    berth.deploy(service(count=6, when_lost=when_lost, placement={"spread": [{"key": "zone"}]}))
    for name, agent in berth.agents.items():
        agent.silent = name[0] in silent

    for _ in range(seconds):
        berth.wait(1)

    assert berth.service().status["reason"] == f"6 instances on revision 1.{ending}"
