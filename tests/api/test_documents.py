from unittest.mock import Mock

import pytest
from django.db import OperationalError

from placement import models
from placement.spec import limits
from tests.api.conftest import SAMPLES
from tests.harness import host, service

ROUTES = {
    "Project": "projects",
    "HostGroup": "groups",
    "Host": "hosts",
    "Origin": "origins",
    "Webhook": "webhooks",
    "Freeze": "freezes",
    "Secret": "secrets",
    "PlacementPolicy": "placement-policies",
    "RolloutPolicy": "rollout-policies",
    "Budget": "budgets",
    "Job": "jobs",
    "Service": "services",
}
EDITS = {
    "Project": {"grants": ["root"]},
    "HostGroup": {"selector": "zone=b"},
    "Host": {"state": "cordoned"},
    "Origin": {"url": "https://other.example.com:443"},
    "Webhook": {"events": ["host.*"]},
    "Freeze": {"reason": "Quiet."},
    "Secret": {"value": "another"},
    "PlacementPolicy": {"max_per_host": 2},
    "RolloutPolicy": {"max_failures": 2},
    "Budget": {"services": ["meta"]},
    "Job": {"retries": 2},
    "Service": {"count": 5},
}
NEEDS = {"HostGroup": ["Project"], "Webhook": ["Origin"]}


@pytest.mark.parametrize("kind", models.MODELS)
def test_the_life_of_a_document(berth, api, kind):
    berth.apply(*(SAMPLES[needed] for needed in NEEDS.get(kind, ())))
    document, route = SAMPLES[kind], ROUTES[kind]
    path = f"{route}/{document['name']}/"

    created = api.post(f"{route}/", document, 201)
    events = models.Event.objects.count()
    assert api.post(f"{route}/", document) == created == api.get(path)
    assert created in api.get(f"{route}/")["results"]
    assert api.call("PUT", path, created) == created
    assert models.Event.objects.count() == events

    assert api.post(f"{route}/", document | EDITS[kind], 409)["error"] == "conflict"
    edit = {"status": {"version": 2}} if kind == "Secret" else EDITS[kind]
    if kind == "Service":  # until its first pass, the status follows the count
        edit = edit | {"status": created["status"] | {"asked": 5, "wanted": 5}}
    assert api.call("PATCH", path, EDITS[kind]) == created | edit

    assert api.call("DELETE", path)["results"][0]["outcome"] == "deleted"
    for method in ("GET", "PATCH", "DELETE"):
        assert api.call(method, path, {}, 404)["error"] == "not_found"


def test_objects_show_their_defaults_and_no_secret(berth, api):
    berth.apply(*SAMPLES.values())

    assert api.get("rollout-policies/careful/")["deadline"] == "10m"
    assert api.get("services/web/")["when_lost"] == {"replace_after": "2m"}
    assert "value" not in api.get("secrets/db/")
    assert "url" not in api.get("webhooks/chat/")


def test_a_host_shows_what_its_agent_reports_and_putting_it_back_pins_none_of_it(berth, api):
    berth.join("a.example.com", capacity={"cpu": 4_000, "memory": 2**30})
    api.call("PATCH", "hosts/a.example.com/", {"capacity": {"cpu": 4, "gpu": 1}})
    shown = api.get("hosts/a.example.com")

    assert (shown["address"], shown["reachable"], shown["agent"]) == ("127.0.0.1", True, True)
    assert shown["capacity"] == {"cpu": "4", "memory": "1Gi", "gpu": "1"}

    api.call("PUT", "hosts/a.example.com/", shown | {"labels": {"zone": "a"}})
    api.post("apply/", [api.get("hosts/a.example.com/")])
    stored = models.Host.objects.get()
    assert (stored.address, stored.capacity) == ("", {"cpu": "4", "gpu": "1"})
    assert stored.labels == {"zone": "a"}


def test_a_patch_merges_and_null_removes(berth, api):
    berth.apply(host("a", labels={"keep": "1", "drop": "1"}, address="192.0.2.1"))

    shown = api.call("PATCH", "hosts/a/", {"labels": {"drop": None, "add": "2"}, "address": None})

    assert (shown["labels"], shown["address"]) == ({"keep": "1", "add": "2"}, None)


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ('[{"kind": "Host", "name": "a", "labels": {"v": 1.10}}]', "application/json"),
        ('{"kind": "Host", "name": "a", "labels": {"v": 1.10}}', "application/json; charset=utf-8"),
        ('{"documents": [{"kind": "Host", "name": "a", "labels": {"v": 1.10}}]}', "text/plain"),
        ("kind: Host\nname: a\nlabels: {v: 1.10}\n---\n", "application/yaml"),
        ("- {kind: Host, name: a, labels: {v: 1.10}}", "application/x-www-form-urlencoded"),
    ],
)
def test_bodies_arrive_as_typed(api, body, content_type):
    api.post("apply/", body, content_type=content_type)

    assert api.get("hosts/a/")["labels"] == {"v": "1.10"}


def test_an_error_names_the_document_and_the_field_and_nothing_is_stored(api):
    batch = [host("a"), service(count=1, placement={"spread": [{"kye": "zone"}]})]

    (problem,) = api.post("apply/", batch, 400)["problems"]

    assert problem == {
        "message": 'Unknown field. Did you mean "key"?',
        "field": "placement.spread[0].kye",
        "document": 1,
        "subject": "Service web",
        "source": "",
        "waiver": "",
    }
    assert api.names("hosts/") == []


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "field"),
    [
        ("PUT", "hosts/a/", {"name": "b"}, 400, "name"),
        ("PUT", "hosts/a/", {"kind": "Project"}, 400, "kind"),
        ("PUT", "secrets/a/?project=x", {"project": "default"}, 400, "project"),
        ("PATCH", "secrets/a/", {"project": ["x"]}, 400, "project"),
        ("POST", "hosts/", {"name": "a", "lables": {}}, 400, "lables"),
        ("POST", "hosts/", [], 400, ""),
        ("POST", "apply/", "{", 400, ""),
        ("POST", "apply/", '[{"kind": "Host", "name": "\\ud800"}]', 400, "name"),
        ("PATCH", "groups/all/", '{"a":' * 500 + "1" + "}" * 500, 400, ""),
        ("POST", "apply/?dry_run=1", [], 400, "dry_run"),
        ("GET", "instances/?servce=web", None, 400, "servce"),
        ("GET", "hosts/?limit=0", None, 400, "limit"),
        ("GET", "hosts/?name=%00", None, 400, "name"),
        ("GET", "hosts/?selector=a%20in", None, 400, "selector"),
        ("GET", "events/?cursor=cD1h", None, 400, "cursor"),
        ("GET", "events/?cursor=x", None, 404, None),
        ("GET", "nothing/", None, 404, None),
        ("GET", "apply/", None, 405, None),
        ("DELETE", "instances/a/", None, 405, None),
    ],
)
def test_every_refusal_has_one_shape(api, method, path, body, status, field):
    answer = api.call(method, path, body, status)

    assert answer.keys() == {"error", "message", "problems"}
    assert [each["field"] for each in answer["problems"]] == ([] if field is None else [field])


@pytest.mark.parametrize(("error", "status"), [(OperationalError, 503), (KeyError, 500)])
def test_the_servers_own_trouble_has_that_shape_and_gives_nothing_away(
    api, monkeypatch, error, status
):
    monkeypatch.setattr("dashboard.api.showing.show", Mock(side_effect=error("inner detail")))

    answer = api.get("groups/", status)

    assert answer.keys() == {"error", "message", "problems"}
    assert "inner detail" not in answer["message"]


def test_a_body_past_the_limit_is_refused(api):
    assert api.post("apply/", b" " * (limits.INPUT_BYTES + 1), 413)["error"] == "too_large"


def test_a_write_based_on_an_older_version_is_refused(berth, api):
    berth.join("a")
    berth.apply(service(count=1))
    etag = api.send("GET", "services/web/")["ETag"]
    berth.settle()  # the scheduler's work is no edit

    first = api.send("PATCH", "services/web/", {"count": 2}, headers={"If-Match": f"W/{etag}"})

    assert first.status_code == 200
    for method in ("PUT", "PATCH", "DELETE"):
        api.call(method, "services/web/", service(count=3), 412, headers={"If-Match": etag})
    api.call("PUT", "services/web/", service(count=3), 409, headers={"If-None-Match": "*"})
    assert berth.service().count == 2
    either = {"If-Match": f"{etag}, {first['ETag']}"}
    assert api.call("PATCH", "services/web/", {"count": 4}, headers=either)["count"] == 4


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", "apply/", [service(count=2, placement={"selector": "typo"})]),
        ("PUT", "services/web/", service(count=2, placement={"selector": "typo"})),
        ("PATCH", "groups/all/", {"selector": "typo"}),
        ("DELETE", "services/web/", None),
    ],
)
def test_a_loss_waits_for_confirmation(berth, api, method, path, body):
    berth.join("a", "b")
    berth.deploy(service(count=2))
    events = models.Event.objects.count()

    plan = api.call(method, path, body, 409)

    assert (plan["error"], plan["needs_confirmation"]) == ("needs_confirmation", True)
    assert [each["name"] for each in plan["services"]] == ["web"]
    assert api.call(method, f"{path}?confirm=other", body, 409)["error"] == "stale_plan"
    assert models.Event.objects.count() == events
    api.call(method, f"{path}?confirm={plan['id']}", body)
    assert models.Event.objects.count() > events


def test_a_plan_writes_nothing_and_explains(berth, api):
    berth.join("a")
    berth.join("b", tier="db")

    plan = api.post("plan/?explain", [service(count=1, placement={"selector": "!tier"})])

    (planned,) = plan["services"]
    assert [each["host"] for each in planned["instances"]] == ["a"]
    assert [each["filter"] for each in planned["explain"]["b"]] == ["selector"]
    assert api.names("services/") == []


def test_the_project_in_the_address_takes_documents_that_name_none(berth, api):
    berth.apply({"kind": "Project", "name": "shop"})

    api.post("apply/?project=shop", [service(count=0)])
    api.post("apply/", [service("db", count=0)])

    assert (api.names("services/?project=shop"), api.names("services/")) == (["web"], ["db", "web"])
    api.get("services/web/", 404)
