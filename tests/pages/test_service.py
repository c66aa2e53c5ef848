"""A service's pages: instances, scaling, revisions, placement, logs and failures."""

import pytest

from placement import models
from tests.harness import service
from tests.pages.scenes import zones

WEB = ("default", "web")


@pytest.fixture
def operator(berth, visit):
    zones(berth)
    return visit("operator")


def listed(page):
    return list(dict.fromkeys(link.split("/")[-2] for link in page.links if "/instances/" in link))


def test_instances_are_paged_and_searched_with_the_unready_first(berth, operator):
    berth.deploy(service(count=60))
    berth.agents["c2"].silent = True
    berth.wait(40)
    on_c2 = [each.name for each in berth.instances().filter(host__name="c2")]

    first = operator.open("service", *WEB)

    assert listed(first)[:10] == on_c2
    assert "1–50 of 60" in first.text
    assert first.links.count("http://127.0.0.1:20000/") == 40
    assert len(listed(operator.open("service", *WEB, page=2))) == 10
    assert listed(operator.open("service", *WEB, q="C2")) == on_c2
    assert listed(operator.open("service", *WEB, q="web-60")) == ["web-60"]


@pytest.mark.parametrize(
    ("button", "typed", "told", "count"),
    [
        pytest.param("Scale", "6", "Scaled to 6.", 6, id="a number"),
        pytest.param("Scale", "50", "Scaled to 8, the limit", 8, id="held by max"),
        pytest.param("Scale", "many", "count: Enter a whole number.", 4, id="no number"),
        pytest.param("up by 50%", "", "Scaled from 4 to 6.", 6, id="an adjustment"),
    ],
)
def test_scaling(berth, operator, button, typed, told, count):
    scaling = {"min": 2, "max": 8, "adjustments": [{"name": "up", "by": "50%"}]}
    berth.deploy(service(count=4, scaling=scaling))
    operator.open("service", *WEB)
    assert told in operator.press(button, count=typed).text
    assert berth.service().count == count


def test_scaling_that_shrinks_another_service_asks_first(berth, operator):
    berth.deploy(service(count=3))
    berth.deploy(service("sidecar", count=3, placement={"beside": ["web"]}))
    operator.open("service", *WEB)

    assert "sidecar" in operator.press("Scale", count=0).text
    assert berth.service().count == 3
    operator.press("Scale web anyway")
    assert berth.service().count == 0


def test_revisions_offer_a_rollback_only_to_those_that_succeeded(berth, operator):
    for version in ("first", "crash", "third"):
        berth.deploy(service(count=2, version=version))

    page = operator.open("revisions", *WEB)

    assert "run.env.VERSION crash third" in page.text
    [link] = [each for each in page.links if "/undo/" in each]
    operator.open(link)
    operator.press("Roll back to revision 1")
    berth.settle()
    assert berth.revisions() == [1, 1]


def test_restart(berth, operator):
    berth.deploy(service(count=2))
    operator.open("restart", *WEB)
    assert "Restarting as revision 2" in operator.press("Restart all instances").text


def test_rebalancing_is_previewed(berth, visit):
    berth.join("a1")
    berth.deploy(service(count=2))
    operator = visit("operator")
    assert "Rebalance" not in operator.open("rebalance", *WEB).buttons

    berth.join("b1")
    assert "web-3 on b1" in operator.open("rebalance", *WEB).text
    operator.press("Rebalance")
    berth.settle()
    assert berth.hosts() == ["a1", "b1"]


def test_why_here_and_why_not_there(berth, operator):
    berth.deploy(service(count=1, placement={"selector": "zone=a"}, resources={"cpu": "5"}))

    text = operator.open("placement", *WEB).text
    searched = operator.open("placement", *WEB, q="b1").text

    assert "6 hosts 6 in its groups 2 with its labels −4 1 with room −1" in text
    assert "a1 1 Insufficient cpu · needs 5, 3 free" in text
    assert "a2 – Fits" in text
    assert "b1 – Labels do not match" in searched
    assert "a2" not in searched
    assert berth.instances().get().why[1:] in operator.open("instance", *WEB, "web-1").text


def test_following_a_log(berth, operator):
    berth.deploy(service(count=1))
    assert "Asking its host" in operator.open("instance", *WEB, "web-1").text
    berth.settle()
    assert "Following hello" in operator.open("instance", *WEB, "web-1").text


def test_a_failure_outlasts_its_instance(berth, operator):
    berth.deploy(service(count=1))
    berth.deploy(service(count=1, version="crash"))
    assert not models.Instance.objects.filter(name="web-2").exists()
    assert "exit status 1" in operator.open("failures", *WEB).text
    assert "boom" in operator.open("instance", *WEB, "web-2").text


def test_the_lists_filter(berth, operator):
    berth.deploy(service(count=1), service("api", count=1, version="hang"))
    assert "api" not in operator.open("services", q="WE").text
    assert f"api Rolling out {berth.rollout('api').message} 0 / 1" in operator.open("services").text
    assert "web" not in operator.open("rollouts", state="under-way").text
    assert "api" not in operator.open("rollouts", state="succeeded").text

    berth.deploy(service(count=1, version="crash"))
    for name in ("services", "rollouts"):
        assert len(operator.open(name, state="attention").having("id", f"{name[:-1]}-")) == 1
