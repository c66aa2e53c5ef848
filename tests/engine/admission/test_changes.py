"""Merging, references, confirmation, and which services a change concerns."""

import json

import pytest

from placement.engine.admission.impact import concerned, dependents
from placement.engine.planning.plans import plan
from placement.engine.planning.snapshots import export
from placement.engine.state.values import HostFacts, Key
from placement.spec.errors import Invalid
from placement.spec.fields import Ref
from tests.engine.builders import WEB, change, fleet_of, host, hosts, on, service

SECRET = Ref("Secret", "default", "db")
USES_SECRET = {"command": ["app"], "env": {"PASSWORD": {"secret": "db"}}}
EVICT = [{"key": "k", "effect": "NoExecute"}]


def document(kind, name, **fields):
    return {"kind": kind, "name": name, **fields}


def names(keys):
    return " ".join(key.name for key in keys)


@pytest.mark.parametrize(
    ("stored", "submitted", "size"),
    [
        pytest.param({"count": 3}, {}, (3, None), id="count is kept"),
        pytest.param({"per_host": 2}, {}, (None, 2), id="per_host is kept"),
        pytest.param({"count": 3}, {"count": 0}, (0, None), id="0 is a count"),
        pytest.param({"count": 3}, {"per_host": 1}, (None, 1), id="to per_host"),
        pytest.param({"per_host": 1}, {"count": 3}, (3, None), id="to a count"),
        pytest.param({"per_host": 1}, {"scaling": {"min": 2}}, (2, None), id="to scaling"),
        pytest.param({"count": 9}, {"scaling": {"max": 5}}, (5, None), id="held below max"),
        pytest.param({"count": 9}, {"count": 1, "scaling": {"min": 2}}, (2, None), id="above min"),
    ],
)
def test_size(stored, submitted, size):
    web = change(fleet_of(service(**stored)), service(**submitted)).fleet.service(WEB).document

    assert (web.count, web.per_host) == size


@pytest.mark.parametrize(
    ("fields", "revision"),
    [
        ({"count": 9}, 4),
        ({"rollout": {"pause": 1}}, 4),
        ({"version": 2}, 5),
        ({"resources": {"cpu": 1}}, 5),
    ],
)
def test_only_run_and_resources_make_a_revision(fields, revision):
    edit = change(fleet_of(service(count=1, revision=4)), service(**fields))

    assert edit.fleet.service(WEB).facts.revision == revision
    assert [each.number for each in edit.revised.values()] == [5] * (revision == 5)


@pytest.mark.parametrize(("version", "changed"), [(1, []), (2, ["Secret", "Service"])])
def test_a_changed_secret_is_a_new_revision(version, changed):
    fleet = fleet_of(
        document("Secret", "db"), service(count=1, run=USES_SECRET), service("other", count=1)
    )

    edit = change(fleet, document("Secret", "db", value="s3cret"), secrets={SECRET: version})

    assert [each.kind for each in edit.documents] == changed
    assert [each.secrets for each in edit.revised.values()] == [{"db": 2}] * (version - 1)


def test_what_is_never_read_back_shows_nowhere():
    def submitted(value):
        hook = document("Webhook", "chat", url=f"https://chat.test/{value}", secret=value)
        return change(fleet_of(), document("Secret", "db", value=value), hook)

    edit = submitted("s3cret")

    assert "s3cret" not in json.dumps([plan(edit, 0), export(edit.fleet, instances=True)])
    assert edit.id == submitted("another").id


def test_a_server_keeps_what_it_knows_of_hosts():
    fleet = fleet_of(host("a", state="cordoned"))

    edit = change(
        fleet, host("a", reachable=False, taints=EVICT), host("b", agent=True), secrets={}
    )

    a, b = edit.documents
    assert (a.state, b.state) == ("cordoned", "active")
    assert edit.fleet.host_facts("a") == HostFacts(tainted_at={a.taints[0]: 0.0})
    assert edit.fleet.host_facts("b") == HostFacts(agent=False)
    assert fleet.get(b.ref) is None


def test_the_group_all_stays_whole_and_bound():
    edit = change(
        fleet_of(), document("HostGroup", "all", projects=["shop"]), document("Project", "shop")
    )

    assert [each.plain() for each in edit.documents] == [
        document("Project", "shop"),
        document("HostGroup", "all", selector="", projects=["default", "shop"]),
    ]


@pytest.mark.parametrize(
    ("submitted", "field", "message"),
    [
        (service("new"), "count", "A new service needs count, per_host or scaling."),
        (service(count=1, project="shop"), "project", "There is no Project shop."),
        (
            service(placement="teir"),
            "placement",
            'There is no PlacementPolicy teir. Did you mean "tier"?',
        ),
        (service(rollout="slow"), "rollout", "There is no RolloutPolicy slow."),
        (service(run=USES_SECRET), "run.env.PASSWORD", "There is no Secret db."),
        (
            service(placement={"hosts": ["a", "y", "x"]}),
            "placement.hosts",
            "Unknown hosts: x and y.",
        ),
        (
            service(placement={"beside": ["web"]}),
            "placement.beside",
            "Service web cannot name itself.",
        ),
        (
            document("PlacementPolicy", "tier", beside=["web"]),
            "beside",
            "Service web cannot name itself.",
        ),
        (document("PlacementPolicy", "tier", hosts=["x"]), "hosts", "Unknown hosts: x."),
        (
            document("HostGroup", "eu", projects=["shop"]),
            "projects[0]",
            "There is no Project shop.",
        ),
        (document("Secret", "db"), "value", "Is required for a new secret."),
        (document("Webhook", "chat"), "url", "Is required for a new webhook."),
        (
            on("a")[0],
            "kind",
            "Instances are placed by the scheduler. Only a snapshot can list them, or their data.",
        ),
    ],
)
def test_refusals(submitted, field, message):
    fleet = fleet_of(
        host("a"), document("PlacementPolicy", "tier"), service(count=1, placement="tier")
    )

    with pytest.raises(Invalid) as refused:
        change(fleet, host("b"), submitted)

    [problem] = refused.value.problems
    assert (problem.document, problem.field, problem.message) == (1, field, message)
    assert problem.subject.endswith(submitted["name"])


@pytest.mark.parametrize(
    ("ref", "message"),
    [
        (Ref("Project", "", "default"), "Is built in, and cannot be deleted."),
        (Ref("HostGroup", "", "all"), "Is built in, and cannot be deleted."),
        (Ref("RolloutPolicy", "shop", "slow"), "Is used by web."),
        (Ref("Project", "", "shop"), "Still holds Service web and RolloutPolicy slow."),
        (Ref("Host", "", "a"), "Does not exist."),
    ],
)
def test_refused_deletions(ref, message):
    fleet = fleet_of(
        document("Project", "shop"),
        document("RolloutPolicy", "slow", project="shop"),
        service(count=1, project="shop", rollout="slow"),
    )

    with pytest.raises(Invalid, match=message):
        change(fleet, deletions=[ref])


def shop():
    """web has one instance on each of a, b and c, beside cache. d is free."""
    return fleet_of(
        hosts("a b c d", labels={"tier": "web"}),
        service(count=3, placement={"selector": "tier=web", "max_per_host": 1}),
        on("a b c"),
        service("cache", count=2, placement={"hosts": ["a", "b"]}),
        on("a b", "cache"),
        service("app", count=2, placement={"beside": ["cache"], "max_per_host": 1}),
        on("a b", "app"),
    )


def web(selector="tier=web", **fields):
    return service(placement={"selector": selector, "max_per_host": 1}, **fields)


@pytest.mark.parametrize(
    ("edit", "losses"),
    [
        pytest.param([web(count=1)], {}, id="lowering the count"),
        pytest.param([web(scaling={"max": 1})], {}, id="lowering the bounds"),
        pytest.param([web(version=2)], {}, id="an update"),
        pytest.param([host("c")], {}, id="one moves"),
        pytest.param(
            hosts("c d"),
            {"web": "It would shrink from 3 instances to 2."},
            id="one has nowhere to go",
        ),
        pytest.param([*hosts("c d"), web(count=2)], {}, id="and the count is lowered to match"),
        pytest.param(
            [web("typo", count=2)],
            {"web": "It would shrink from 3 instances to 0."},
            id="a typo while lowering",
        ),
        pytest.param(
            [*hosts("b c"), host("e", labels={"tier": "web"})],
            {"web": "2 of its 3 instances would have to leave their hosts."},
            id="most move",
        ),
        pytest.param(
            [*hosts("a b c", labels={"tier": "web"}, state="draining"), host("e")],
            {},
            id="a drain, with something else",
        ),
        pytest.param(
            [host("c", labels={"tier": "web"}, taints=EVICT), host("d")],
            {"web": "It would shrink from 3 instances to 2."},
            id="a taint",
        ),
        pytest.param(
            [service("cache", count=1, placement={"hosts": ["a", "b"]})],
            {"app": "It would shrink from 2 instances to 1."},
            id="lowering the count of one that it is beside",
        ),
        pytest.param(
            [document("HostGroup", "all", selector="none")],
            {
                name: f"It would shrink from {n} instances to 0."
                for name, n in (("app", 2), ("cache", 2), ("web", 3))
            },
            id="a group edit",
        ),
    ],
)
def test_confirmation(edit, losses):
    assert {key.name: message for key, _, message in change(shop(), edit).losses} == losses


@pytest.mark.parametrize(
    ("ref", "reachable", "losses"),
    [
        (Ref("Service", "default", "web"), True, ["Deleting it stops 3 instances."]),
        (
            Ref("Host", "", "c"),
            True,
            ["Deleting c drops 1 running instance at once. A drain would move them first."],
        ),
        (Ref("Host", "", "c"), False, []),
        (Ref("Host", "", "d"), True, []),
    ],
)
def test_confirmation_of_deletions(ref, reachable, losses):
    fleet = change(shop(), host("c", labels={"tier": "web"}, reachable=reachable)).fleet

    assert [loss.message for loss in change(fleet, deletions=[ref]).losses] == losses


def test_lowering_per_host_needs_no_confirmation():
    assert not change(
        fleet_of(host("a"), service(per_host=3), on("a a a")), service(per_host=1)
    ).losses


@pytest.mark.parametrize(
    ("edit", "affected"),
    [
        pytest.param(
            host("c", labels={"tier": "web", "rack": "1"}), "", id="a label that nobody reads"
        ),
        pytest.param(host("c"), "web", id="a label that one reads"),
        pytest.param(host("d"), "", id="of a host that it does not need"),
        pytest.param(
            host("a", labels={"tier": "web"}, state="cordoned"), "app cache web", id="state"
        ),
        pytest.param(web(count=4), "web", id="a service"),
        pytest.param(service("cache", count=1), "app cache", id="with those beside it"),
        pytest.param(document("HostGroup", "eu"), "", id="a group that nobody may use"),
    ],
)
def test_affected(edit, affected):
    assert names(change(shop(), edit).affected) == affected


def test_concerned_and_dependents():
    fleet = shop()

    assert names(concerned(fleet, ["d"], fleet)) == "app web"
    assert names(concerned(fleet, ["a"], among=[WEB, Key("default", "gone")])) == "web"
    assert names(dependents(fleet, Key("default", "cache"))) == "app"


def test_the_id_survives_only_unrelated_changes():
    def id_after(*churn):
        return change(change(shop(), *churn).fleet, web("typo")).id

    assert id_after() == id_after(host("e"), service("other", count=1))
    assert id_after() != id_after(web(count=4))
