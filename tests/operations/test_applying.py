"""Storing documents: whole or not at all, with confirmation, grants and versions."""

import pytest

from placement import models
from placement.access.actors import BERTH, actor_of_user
from placement.errors import Forbidden, NeedsConfirmation, Outdated
from placement.operations import scaling
from placement.operations.documents import apply, preview
from placement.spec.errors import Invalid
from placement.spec.fields import Ref
from tests.harness import WEB, host, service

ON_WEB_TIER = {"selector": "tier=web"}
SHOP = {"kind": "Project", "name": "shop"}


@pytest.fixture
def web(berth):
    berth.deploy(
        {"kind": "HostGroup", "name": "front", "selector": "tier=web", "projects": ["default"]}
    )
    berth.join("a", "b", tier="web")
    berth.deploy(service(count=2, placement=ON_WEB_TIER | {"groups": ["front"], "max_per_host": 1}))


def version():
    return models.Installation.objects.get().version


def test_one_bad_document_stores_none(berth):
    with pytest.raises(Invalid, match=r"document 2 \(Service web\): placement.hosts"):
        berth.apply(host("a"), service(count=1, placement={"hosts": ["nowhere"]}))

    assert not models.Host.objects.exists()


def test_a_failure_while_storing_stores_nothing(berth, monkeypatch):
    monkeypatch.setattr("placement.store.rollouts.begin_all", lambda *_: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        berth.apply(host("a"), service(count=1))

    assert not models.Host.objects.exists()


def test_the_same_documents_again_write_nothing(berth):
    documents = [
        SHOP | {"grants": ["root"]},
        {"kind": "HostGroup", "name": "eu", "projects": ["shop", "default"]},
        host("a", group="eu", labels={"v": "1.10"}, capacity={"cpu": "1500m"}, scores={"x": 1}),
        {"kind": "Secret", "name": "db", "value": "s3cret"},
        {"kind": "Origin", "name": "chat", "url": "http://127.0.0.1:1/"},
        {"kind": "Webhook", "name": "chat", "url": "http://127.0.0.1:1/x", "secret": "s"},
        {"kind": "Freeze", "name": "f", "end": "2020-01-01T00:00:00+01:00"},
        {"kind": "PlacementPolicy", "name": "p", "selector": ["a", "b"], "prefer": []},
        {
            "kind": "RolloutPolicy",
            "name": "r",
            "max_surge": 0,
            "max_unavailable": "25%",
            "pause": 90,
        },
        service(count=1, placement="p", rollout="r", run={"env": {"P": {"secret": "db"}}}),
    ]
    berth.deploy(*documents)
    before = version()

    applied = berth.deploy(*documents)

    assert (set(applied.outcomes.values()), version()) == ({"unchanged"}, before)


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(
            {"documents": [service(placement={"selector": "tier=wbe"})]}, id="policy typo"
        ),
        pytest.param({"documents": [host("a", labels={"tier": "wbe"})]}, id="label typo"),
        pytest.param({"documents": [{"kind": "HostGroup", "name": "front"}]}, id="group edit"),
        pytest.param({"deletions": [Ref("Host", "", "a")]}, id="deleted host"),
        pytest.param({"deletions": [Ref("Service", "default", "web")]}, id="deleted service"),
    ],
)
def test_a_loss_is_stored_only_once_confirmed(berth, web, change):
    before = version()
    with pytest.raises(NeedsConfirmation) as refusal:
        apply(actor=BERTH, **change)
    assert version() == before

    apply(actor=BERTH, confirm=refusal.value.plan["id"], **change)
    berth.settle()

    assert sum(len(agent.running) for agent in berth.agents.values()) < 2


def test_a_plan_survives_unrelated_churn_but_not_an_edit_of_what_it_replaces(berth, web):
    change = [service(version=2, placement=ON_WEB_TIER)]
    before, plan = version(), preview(actor=BERTH, documents=change)
    assert version() == before
    berth.deploy(host("elsewhere"), service("other", count=1))
    assert preview(actor=BERTH, documents=change)["id"] == plan["id"]

    berth.deploy(service(version=3, placement=ON_WEB_TIER))

    with pytest.raises(NeedsConfirmation) as refusal:
        apply(actor=BERTH, documents=change, confirm=plan["id"])
    assert refusal.value.stale


def test_a_write_based_on_an_older_version_is_refused(berth, web):
    ref = Ref("Service", "default", "web")
    seen = BERTH.find(ref).etag
    scaling.scale(actor=BERTH, key=WEB, count=1)

    with pytest.raises(Outdated):
        apply(actor=BERTH, documents=[service(count=2)], expected={ref: seen})


@pytest.mark.parametrize(
    ("grant", "fields"),
    [
        ("root", {"run": {"root": True}}),
        (
            "hooks",
            {"run": {"command": None, "hooks": dict.fromkeys(["start", "stop", "check"], ("x",))}},
        ),
        (
            "host_mounts",
            {"run": {"image": "app", "mounts": [{"source": "/srv", "target": "/srv"}]}},
        ),
        ("disabled_filters", {"placement": {"disabled_filters": ["taints"]}}),
    ],
)
def test_privileges_need_a_grant_that_stays_while_it_is_used(berth, grant, fields):
    document = service(count=1, project="shop", **fields)
    with pytest.raises(Invalid, match=f'Needs "{grant}"'):
        berth.apply(SHOP, document)

    berth.apply(SHOP | {"grants": [grant]}, document)

    with pytest.raises(Invalid, match="Service shop/web"):
        berth.apply(SHOP)


def test_one_project_cannot_take_over_the_route_of_another(berth):
    berth.apply(SHOP, service(count=1, expose={"host": "shop.example.com"}))

    with pytest.raises(Invalid, match="Another project already serves"):
        berth.apply(
            service(count=1, project="shop", expose={"host": "Shop.example.com", "path": "/a"})
        )


@pytest.mark.parametrize(
    "document",
    [
        host("a"),
        {"kind": "HostGroup", "name": "all", "projects": ["shop"]},
        SHOP | {"grants": ["root"]},
        service(count=1),
    ],
    ids=["host", "binding", "grant", "another project"],
)
def test_the_admin_of_one_project_cannot_reach_past_it(berth, document):
    berth.apply(SHOP)

    with pytest.raises(Forbidden):
        apply(actor=actor_of_user(berth.user("admin", "shop")), documents=[document])
