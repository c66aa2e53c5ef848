"""A change reschedules the services that it affects, and only those."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from placement.engine.placing.waves import decisions
from placement.models import Event, Installation, Service
from placement.scheduler import proposals, queue
from placement.spec.fields import Ref
from placement.store.cache import fleet_now
from placement.store.writing import writing
from tests.harness import WEB, host, service


def placed(name, **fields):
    return {"kind": "Service", "name": name, **fields}


def due():
    return sorted(each.name for each in Service.objects.all() if each.pending)


@pytest.fixture
def fleet(berth):
    berth.deploy(
        {"kind": "Project", "name": "shop"},
        {"kind": "HostGroup", "name": "eu", "projects": ["shop"]},
        {"kind": "PlacementPolicy", "name": "db", "selector": "tier=db"},
        host("web-1", labels={"tier": "web"}),
        host("db-1", labels={"tier": "db"}),
        host("eu-1", group="eu"),
        placed("web", per_host=1, placement={"selector": "tier=web"}),
        placed("db", per_host=1, placement="db"),
        placed("cart", per_host=1, project="shop"),
    )


@pytest.mark.parametrize(
    ("document", "woken"),
    [
        pytest.param(host("web-2", labels={"tier": "web"}), ["web"], id="new host"),
        pytest.param(host("db-1", labels={"tier": "db"}, state="draining"), ["db"], id="host edit"),
        pytest.param(host("spare"), [], id="unrelated host"),
        pytest.param(host("eu-2", group="eu"), ["cart"], id="group member"),
        pytest.param(
            {"kind": "HostGroup", "name": "us", "selector": "tier", "projects": ["shop"]},
            ["cart"],
            id="binding",
        ),
        pytest.param(
            {"kind": "PlacementPolicy", "name": "db", "selector": "tier"}, ["db"], id="policy"
        ),
    ],
)
def test_an_edit(berth, fleet, document, woken):
    berth.apply(document)

    assert due() == woken


def test_a_host_that_joins(berth, fleet):
    berth.join("db-2", tier="db")

    assert due() == ["db"]


@pytest.mark.parametrize("kind", [service, placed], ids=["once it has exited", "placement only"])
def test_freed_capacity_goes_to_the_service_that_waits(berth, kind):
    berth.join("a")
    berth.deploy(kind("first", count=1, resources={"cpu": 8}))
    berth.deploy(kind("second", count=1, resources={"cpu": 8}))
    assert berth.hosts("second") == []

    berth.deploy(kind("first", count=0, resources={"cpu": 8}))

    assert berth.hosts("second") == ["a"]


@pytest.mark.parametrize("kind", [service, placed], ids=["once it has exited", "placement only"])
def test_freed_capacity_gives_no_pass_to_a_service_that_needs_more(berth, kind, monkeypatch):
    berth.join("a")
    berth.deploy(kind("first", count=2, resources={"cpu": 4}))
    berth.deploy(kind("large", count=1, resources={"cpu": 5}))
    berth.deploy(kind("small", count=1, resources={"cpu": 4}))
    passed, real = set(), proposals.stepper.step
    monkeypatch.setattr(
        proposals.stepper,
        "step",
        lambda fleet, key, now: passed.add(key.name) or real(fleet, key, now),
    )

    berth.deploy(kind("first", count=1, resources={"cpu": 4}))

    assert (passed, berth.hosts("small")) == ({"first", "small"}, ["a"])


def test_freed_capacity_goes_to_a_service_that_has_shrunk_while_it_waited(berth):
    berth.join("a")
    berth.deploy(placed("first", count=2, resources={"cpu": 4}))
    berth.deploy(placed("second", count=1, resources={"cpu": 5}))
    berth.deploy(placed("second", count=1, resources={"cpu": 4}))

    berth.deploy(placed("first", count=1, resources={"cpu": 4}))

    assert berth.hosts("second") == ["a"]


def test_a_service_follows_the_one_that_it_runs_beside(berth):
    berth.join("a", "b", "c")
    berth.deploy(
        service("cache", count=1), service("web", per_host=1, placement={"beside": ["cache"]})
    )

    berth.deploy(service("cache", count=2))

    assert berth.hosts("web") == berth.hosts("cache") == ["a", "b"]


@pytest.mark.parametrize("unmanaged", [False, True])
def test_a_pass_that_changes_nothing_writes_nothing_but_that_it_is_done(berth, unmanaged):
    berth.deploy(host("a"), placed("web", per_host=1, unmanaged=unmanaged))
    with writing() as write:
        write.mark_due([berth.service().id])
    before = Installation.objects.get().version, Event.objects.count()

    with CaptureQueriesContext(connection) as queries:
        queue.run_due()

    writes = [
        each["sql"] for each in queries if each["sql"].startswith(("UPDATE", "INSERT", "DELETE"))
    ]
    assert [re.findall(r'"(\w+)"', sql.split(" FROM")[0]) for sql in writes] == [
        ["placement_service", "due_at"]
    ]
    assert (Installation.objects.get().version, Event.objects.count()) == before


def test_a_pass_that_raises_is_no_misconfiguration_and_is_tried_again(berth, monkeypatch, caplog):
    berth.deploy(host("a"), placed("web", count=1))
    with monkeypatch.context() as broken:
        broken.setattr("placement.scheduler.passes.store_actions", lambda *_: 1 / 0)
        berth.deploy(placed("web", count=2))
    assert "ZeroDivisionError" in caplog.text
    caplog.clear()

    misconfigured = berth.service().status["conditions"]["Misconfigured"]
    assert (misconfigured["status"], misconfigured["reason"]) == (False, "Valid")
    berth.wait(queue.RETRY)
    assert berth.hosts() == ["a", "a"]


def test_a_pass_that_raises_holds_up_no_other_service(berth, monkeypatch, caplog):
    def cleared(write, cached, service, step):
        return 1 / 0 if service.name == "b" else step

    monkeypatch.setattr("placement.scheduler.pre_stop_check.allowed_part", cleared)

    berth.deploy(host("h"), *(placed(name, count=1) for name in "abc"))

    assert [berth.hosts(name) for name in "abc"] == [["h"], [], ["h"]]
    caplog.clear()


def test_services_that_are_placed_together_share_out_the_room(berth):
    hosts = [host(name, capacity={"cpu": 2}) for name in "xy"]

    berth.deploy(*hosts, *(placed(name, count=1, resources={"cpu": 1}) for name in "abcde"))

    assert [berth.hosts(name) for name in "abcde"] == [["x"], ["y"], ["x"], ["y"], []]


def test_deleting_a_listed_host_is_a_misconfiguration_that_stops_nothing_else(berth):
    berth.deploy(
        host("a"), host("gone"), placed("web", per_host=1, placement={"hosts": ["a", "gone"]})
    )

    berth.deploy(delete=[Ref("Host", "", "gone")], yes=True)

    misconfigured = berth.service().status["conditions"]["Misconfigured"]
    assert (misconfigured["status"], "gone" in misconfigured["message"]) == (True, True)
    assert berth.hosts() == ["a"]


def test_decisions_grow_and_shrink_with_the_hosts(berth):
    def listed():
        return [
            (each["name"], each["wave_name"], len(each["hosts"]))
            for each in decisions(fleet_now(), WEB)
        ]

    def waved(name, selector=""):
        return placed(
            "web",
            per_host=1,
            placement={"selector": selector, "waves": {"first": [{"name": name, "selector": ""}]}},
        )

    berth.deploy(*(host(f"cluster{n}") for n in range(1, 51)), waved("old"))
    assert listed() == [("web-decision-1", "old", 50)]

    berth.deploy(*(host(f"cluster{n}") for n in range(51, 102)), waved("new"))
    assert listed() == [("web-decision-1", "new", 100), ("web-decision-2", "new", 1)]
    assert decisions(fleet_now(), WEB)[1]["hosts"] == ["cluster99"]

    berth.deploy(waved("new", selector="absent"), yes=True)
    assert listed() == [("web-decision-1", "", 0)]


def test_freed_room_wakes_a_move_that_also_waits_for_an_instance_that_hangs(berth):
    one_core = {"resources": {"cpu": 1}}
    berth.join("a", capacity={"cpu": 2_000})
    berth.deploy(service(count=2, version="hang", rollout={"max_surge": 2}, **one_core))
    berth.join("b", "c", capacity={"cpu": 1_000})
    berth.deploy(service("other", count=1, placement={"hosts": ["c"]}, **one_core))
    berth.deploy(host("a", state="draining"), yes=True)
    assert berth.hosts() == ["a", "b"]

    berth.deploy(delete=[Ref("Service", "default", "other")], yes=True)

    assert berth.hosts() == ["b", "c"]
