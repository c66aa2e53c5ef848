"""What people ask about a fleet: why, what if, and how many more."""

import pytest

from placement.engine.placing.waves import decisions, waves
from placement.engine.planning import explain, host_selection, spare_hosts
from placement.engine.planning.plans import plan, what_if
from placement.engine.planning.snapshots import export
from placement.spec.errors import Invalid
from placement.spec.policies import Placement
from tests.engine.builders import (
    WEB,
    change,
    fleet_of,
    host,
    hosts,
    on,
    places,
    planned,
    service,
    zoned,
)


def small_fleet():
    return fleet_of(
        zoned("a1", capacity={"cpu": 4}),
        zoned("a2", capacity={"cpu": 1}),
        zoned("a3 b1", capacity={"cpu": 2}),
        service(count=2, resources={"cpu": 1}, placement={"selector": "zone=a"}),
        on("a2 a3"),
    )


def test_funnel():
    stages = explain.funnel(small_fleet(), WEB, 0)

    assert ", ".join(f"{each['hosts']} {each['label']}" for each in stages) == (
        "4 hosts, 4 in its groups, 3 with its labels, 2 with room"
    )


def test_verdicts():
    assert explain.verdicts(small_fleet(), WEB, 0, ["a3", "a2", "gone"]) == {
        "a3": {
            "refusals": [],
            "scores": {"balance": 0, "emptiest cpu": 0, "emptiest memory": 100},
            "score": 33.3,
            "instances": 1,
        },
        "a2": {
            "refusals": [
                {"filter": "resources", "message": "Insufficient cpu", "detail": "needs 1, 0 free"}
            ],
            "scores": {},
            "score": None,
            "instances": 1,
        },
    }


def test_finding_hosts():
    fleet = small_fleet()

    assert host_selection.matching_hosts(fleet, "default", Placement(pattern="*1")) == ["a1", "b1"]
    assert host_selection.matching_hosts(fleet, "shop", Placement()) == []
    assert host_selection.select_hosts(fleet, "zone!=a") == ["b1"]
    assert host_selection.group_members(fleet, "all") == ["a1", "a2", "a3", "b1"]
    with pytest.raises(Invalid, match="Cannot read the selector"):
        host_selection.select_hosts(fleet, "zone in")


def test_loads():
    fleet = small_fleet()

    assert explain.host_loads(fleet, ["a3"]) == {
        "a3": {"capacity": {"cpu": 2000}, "reserved": {"cpu": 1000}, "instances": 1}
    }
    assert explain.totals(fleet) == {"cpu": {"capacity": 9000, "reserved": 2000}}


@pytest.mark.parametrize(
    ("event", "selector", "end", "unplaced", "outcome"),
    [
        ("lose", None, "a1 a3", 0, "settled"),
        ("drain", None, "a1 a3", 0, "settled"),
        ("lose", "zone=a", "", 2, "settled"),
        ("drain", "zone=a", "a2 a3", 0, "blocked"),
    ],
)
def test_what_if(event, selector, end, unplaced, outcome):
    fleet = small_fleet()
    before = export(fleet, instances=True)

    [web] = what_if(fleet, 0, hosts=["a2"], selector=selector, event=event)["services"]

    assert (places(web), web["unplaced"], web["outcome"]) == (end, unplaced, outcome)
    assert export(fleet, instances=True) == before


def test_what_if_refuses_an_unknown_host():
    with pytest.raises(Invalid, match='Did you mean "b1"'):
        what_if(small_fleet(), 0, hosts=["b11"], event="lose")


def test_a_plan_shows_its_edits_and_who_gains_the_freed_room():
    fleet = fleet_of(
        host("a", capacity={"instances": 1}), service(count=1), on("a"), service("db", count=1)
    )

    answer = plan(change(fleet, service(count=0)), 0)

    [edit] = answer["changes"]
    assert (edit["action"], edit["before"]["count"], edit["after"]["count"]) == ("update", 1, 0)
    assert {each["name"]: places(each) for each in answer["services"]} == {"db": "a", "web": ""}


def test_a_forecast_past_its_limit_stops_early_and_says_so(monkeypatch):
    monkeypatch.setattr("placement.spec.limits.FORECAST_STEPS", 50)
    rollout = {"batch_size": 1}
    fleet = fleet_of(host("a"), service(count=60, rollout=rollout), on("a " * 60))

    web = planned(fleet, service(version=2, rollout=rollout))

    assert len(web["steps"]) == 20
    assert web["warnings"][0].startswith("The forecast stops after 20 steps")


def test_decisions_are_pages_of_waves():
    names = " ".join(f"h{number:03}" for number in range(102))
    policy = {"waves": {"first": [{"name": "canary", "selector": "zone"}]}}
    fleet = fleet_of(
        hosts(names), zoned("z"), service(per_host=1, placement=policy), on(f"{names} z")
    )

    assert [len(wave["hosts"]) for wave in waves(fleet, WEB)] == [1, 102]
    assert [(*list(each.values())[:3], each["hosts"][0]) for each in decisions(fleet, WEB)] == [
        ("web-decision-1", 0, "canary", "z"),
        ("web-decision-2", 1, "", "h000"),
        ("web-decision-3", 1, "", "h100"),
    ]


@pytest.mark.parametrize(
    ("fields", "emptiable"),
    [
        pytest.param({}, ["d", "a"], id="as many as the rest can hold"),
        pytest.param({"placement": {"max_per_host": 1}}, ["d"], id="rules hold"),
        pytest.param({"stateful": True}, ["d"], id="stateful stays"),
    ],
)
def test_emptiable(fields, emptiable):
    web = service(count=3, resources={"cpu": 1}, **fields)

    assert (
        spare_hosts.emptiable(fleet_of(hosts("a b c d", capacity={"cpu": 2}), web, on("a b c")), 0)
        == emptiable
    )


def test_an_export_can_be_limited_to_projects():
    fleet = fleet_of(
        host("a"),
        {"kind": "Project", "name": "shop"},
        service(count=1),
        on("a"),
        service("db", count=1, project="shop"),
    )

    exported = export(fleet, instances=True, projects=["shop"])

    assert [each["name"] for each in exported] == ["shop", "all", "a", "db"]


def test_a_snapshot_must_hold_the_hosts_of_its_instances():
    with pytest.raises(Invalid, match="host: The snapshot has no Host a"):
        fleet_of(service(count=1), on("a"))


@pytest.mark.parametrize(("state", "emptiable"), [("kept", ["c"]), ("unused", ["b", "c"])])
def test_a_host_that_keeps_a_stopped_instances_data_is_not_spare(state, emptiable):
    folder = {"instance": "web-2", "host": "b", "state": state}
    data = {"kind": "KeptData", "name": "web", "folders": [folder]}
    fleet = fleet_of(hosts("a b c"), service(count=1, stateful=True), on("a"), data)

    assert spare_hosts.emptiable(fleet, 0) == emptiable
