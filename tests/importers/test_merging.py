import pytest

from placement.importers.files import import_files
from placement.importers.merging import merged
from placement.spec.documents import parse_documents
from tests.importers.helpers import SAMPLES, imported, sample


def store_of(*documents):
    plain = {tuple(each.ref): each.plain() for each in parse_documents(documents)}
    return lambda *ref: plain.get(ref)


def web(**fields):
    return {"kind": "Service", "name": "web"} | fields


@pytest.mark.parametrize("name", sorted(path.name for path in SAMPLES.iterdir()))
def test_the_same_file_again_gives_the_stored_documents(name):
    documents = import_files([sample(name)]).documents
    first = merged(documents, store_of())

    assert merged(documents, store_of(*first)) == first[: len(documents)]


def test_a_host_keeps_what_came_from_elsewhere():
    taint = {"key": "a", "effect": "NoSchedule"}
    old = {"kind": "Host", "name": "h", "group": "eu", "state": "draining", "scores": {"s": 1.0}}
    old |= {"labels": {"a": "1", "b": "1"}, "capacity": {"gpu": "1"}, "taints": [taint]}
    new = {"kind": "Host", "name": "h", "labels": {"b": "2"}, "capacity": {"cpu": "2"}}
    new |= {"taints": [taint | {"key": "b"}], "state": "cordoned"}

    assert merged([new], store_of(old, {"kind": "HostGroup", "name": "eu"})) == [
        old
        | {"labels": {"a": "1", "b": "2"}, "capacity": {"gpu": "1", "cpu": "2"}}
        | {"taints": [taint, taint | {"key": "b"}]}
    ]


def test_missing_groups_and_projects_come_last():
    documents = import_files([sample("hosts.csv"), sample("ocm.yaml")]).documents

    result = merged(documents, store_of({"kind": "HostGroup", "name": "eu", "selector": "a"}))

    assert result[len(documents) :] == [
        {"kind": "HostGroup", "name": "us"},
        {"kind": "HostGroup", "name": "edge"},
        {"kind": "Project", "name": "shop"},
    ]


def test_a_group_keeps_its_bindings_and_selector_and_a_project_its_grants():
    group = {"kind": "HostGroup", "name": "eu", "selector": "region=eu", "projects": ["default"]}
    project = {"kind": "Project", "name": "shop", "grants": ["root"]}
    new = [
        {"kind": "HostGroup", "name": "eu", "projects": ["shop"]},
        {"kind": "Project", "name": "shop"},
    ]

    assert merged(new, store_of(group, project)) == [
        group | {"projects": ["default", "shop"]},
        project,
    ]


def test_ansibles_members_join_those_that_a_group_has():
    by_label = {"kind": "HostGroup", "name": "eu", "selector": "region=eu"}
    by_home = {"kind": "HostGroup", "name": "web"}
    documents = imported("[eu]\na\n[web]\na", "hosts").documents

    result = merged(documents, store_of(by_label, by_home))

    assert result[:2] == [by_label | {"selector": ["region=eu", "group/eu"]}, by_home]
    assert result[2]["group"] == "web"
    assert merged(documents, store_of(*result)) == result


def checked(**health):
    return web(count=1, run={"image": "a:1", "port": 80, "health": health})


GATED = {"to": 1, "gates": [{"http": "http://localhost/ok"}]}
CASES = {
    "what the file cannot say stays": (
        web(count=2, expose={"host": "a"}, run={"image": "a:1", "port": 80, "env": {"A": "1"}}),
        web(count=3, run={"image": "a:2", "env": {"B": "2"}}),
        web(
            count=3,
            expose={"host": "a"},
            run={"image": "a:2", "port": 80, "env": {"A": "1", "B": "2"}},
        ),
    ),
    "a gRPC check replaces one of HTTP, and keeps its timing": (
        checked(http="/", headers={"A": "1"}, interval="3s"),
        checked(grpc=True),
        checked(grpc=True, interval="3s"),
    ),
    "a check of HTTP replaces one of gRPC": (
        checked(grpc=True, grpc_service="a"),
        checked(http="/"),
        checked(http="/"),
    ),
    "a new way to choose hosts replaces the old": (
        web(count=1, placement={"hosts": ["a"], "avoid": ["db"]}),
        web(count=1, placement={"selector": "x"}),
        web(count=1, placement={"selector": "x", "avoid": ["db"]}),
    ),
    "the budget has one spelling": (
        web(count=1, rollout={"max_surge": 1, "on_failure": "pause"}),
        web(rollout={"batch_size": 2}),
        web(count=1, rollout={"batch_size": 2, "on_failure": "pause"}),
    ),
    "per_host replaces the count and its cap": (
        web(count=3, scaling={"max": 5}, placement={"max_per_host": 1}),
        web(per_host=2),
        web(per_host=2),
    ),
    "a stated default overrides": (
        web(count=1, unmanaged=True, rollout={"min_ready": "1m"}),
        web(unmanaged=False, rollout={"min_ready": "5s"}),
        web(count=1),
    ),
    "a bound keeps the size": (
        web(count=9, scaling={"min": 4}),
        web(scaling={"min": 1}),
        web(count=9, scaling={"min": 1}),
    ),
    "gates follow their step": (
        web(count=1, rollout={"steps": [GATED]}),
        web(rollout={"steps": [{"to": 0}, {"to": 1}]}),
        web(count=1, rollout={"steps": [{"to": 0}, GATED]}),
    ),
    "gates outlive their step": (
        web(count=1, rollout={"steps": [GATED]}),
        web(rollout={"steps": [{"to": 2}]}),
        web(count=1, rollout={"steps": [GATED | {"to": 2}]}),
    ),
    "a shared policy that agrees is kept": (
        web(count=1, rollout="careful"),
        web(rollout={"max_surge": 1}),
        web(count=1, rollout="careful"),
    ),
    "a shared policy that differs is copied": (
        web(count=1, rollout="careful"),
        web(rollout={"max_surge": 2}),
        web(count=1, rollout={"max_surge": 2, "steps": [GATED]}),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_service(case):
    old, new, expected = CASES[case]
    careful = {"kind": "RolloutPolicy", "name": "careful", "max_surge": 1, "steps": [GATED]}
    documents = imported(new).documents

    assert merged(documents, store_of(old, careful)) == [expected]
    assert merged(documents, store_of(expected, careful)) == [expected]


def test_a_secret_keeps_its_value():
    secret = {"kind": "Secret", "name": "db", "value": "007"}

    assert merged(imported(secret).documents, store_of(secret)) == [secret]


def test_a_name_in_another_case_is_the_stored_host():
    old = {"kind": "Host", "name": "Demo-a1", "labels": {"zone": "a"}}
    pinned = {"kind": "Service", "name": "web", "placement": {"hosts": ["DEMO-A1"]}}
    new = [{"kind": "Host", "name": "DEMO-A1", "address": "10.0.0.1"}, pinned]

    host, service = merged(new, store_of(old), {"Demo-a1": ""})

    assert host == old | {"address": "10.0.0.1"}
    assert service["placement"]["hosts"] == ["Demo-a1"]
