"""A gRPC check keeps a revision off the agents that would take it for a TCP check."""

from placement.agent.version import FEATURES
from placement.agent_api.reports import take_reports
from placement.engine.planning.plans import offline_plan
from placement.engine.planning.snapshots import export
from placement.spec.documents import parse_documents
from placement.spec.messages import Report
from placement.store.cache import fleet_now
from tests.harness import service

CART = service(count=2, run={"health": {"grpc": True, "grpc_service": "shop.v1.Cart"}})


def test_only_an_agent_with_the_feature_gets_the_revision(berth):
    berth.join("old", "new")
    for name, features in {"old": set(FEATURES) - {"grpc_checks"}, "new": FEATURES}.items():
        agent = berth.agents[name]
        agent.about = {"features": list(features)}
        report = Report(seat="seat", sequence=next(berth.sequence), instances=[], **agent.about)
        take_reports({agent.id: report})
    snapshot = parse_documents(export(fleet_now(), instances=True, now=berth.now))

    (planned,) = offline_plan(snapshot, parse_documents([CART]), explain=True)["services"]
    berth.deploy(CART)

    assert planned["explain"]["old"][0]["message"] == "Agent does not support grpc_checks"
    assert berth.hosts() == ["new", "new"]


def test_an_instance_on_an_older_agent_keeps_its_revision(berth):
    berth.join("old")
    berth.deploy(service(count=2, run={"health": {"tcp": True}}))

    berth.deploy(CART)

    assert berth.revisions() == [1, 1]
    assert "Agent does not support grpc_checks" in berth.service().status["message"]
