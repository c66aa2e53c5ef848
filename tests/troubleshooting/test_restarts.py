import pytest

from placement.access.actors import BERTH
from placement.errors import Conflict
from placement.models import Instance
from placement.operations import hosts
from placement.operations.instances import restart_instance
from placement.spec.fields import Ref
from tests.harness import service

ONE_EACH = {"placement": {"max_per_host": 1}}


def restart(*names, cancel=False):
    for name in names:
        restart_instance(actor=BERTH, project="default", name=name, cancel=cancel)


def starts(berth):
    return dict(berth.instances().values_list("name", "start"))


def fewest_ready(berth):
    """While it settles."""
    seen = []
    berth.settle(lambda: seen.append(berth.instances().filter(ready=True).count()))
    return min(seen)


@pytest.mark.parametrize(
    ("fields", "names", "fewest"),
    [
        pytest.param({"rollout": {"max_unavailable": 1}}, [1, 2, 3], 2, id="in place"),
        pytest.param({}, [3, 4, 5], 3, id="by default a successor starts first"),
        pytest.param(ONE_EACH, [1, 2, 3], 2, id="by default in place if none fits"),
        pytest.param({"stateful": True}, [1, 2, 3], 2, id="stateful"),
        pytest.param({"count": None, "per_host": 1}, [3, 4, 5], 3, id="per_host"),
    ],
)
def test_only_those_asked_for_restart_and_within_the_budget(berth, fields, names, fewest):
    berth.join("a", "b", "c")
    berth.deploy(service(**{"count": 3} | fields))
    before = starts(berth)

    restart("web-1", "web-2", "web-2")

    assert fewest_ready(berth) == fewest
    after = starts(berth)
    assert list(after) == [f"web-{number}" for number in names]
    assert set(before.values()) & set(after.values()) == {before["web-3"]}
    assert berth.hosts() == ["a", "b", "c"]
    assert berth.service().status["settled"]


def test_a_restart_that_the_budget_forbids_says_so_and_can_be_cancelled(berth):
    berth.join("a", "b")
    berth.deploy(service(count=2, rollout={"max_surge": 1, "max_unavailable": 0}, **ONE_EACH))
    before = starts(berth)

    restart("web-1")
    berth.settle()
    assert "web-1 cannot restart: fewer than 2" in berth.service().status["reason"]
    restart("web-1", cancel=True)
    berth.settle()

    assert (starts(berth), berth.service().status["settled"]) == (before, True)


@pytest.mark.parametrize("budget", [{"max_unavailable": 1}, {}])
def test_a_restart_does_not_widen_a_canary(berth, budget):
    berth.join("a", "b", "c")
    berth.deploy(service(count=3))
    steps = [{"to": 1, "approve": True}]
    berth.deploy(service(count=3, version=2, rollout={"steps": steps, **budget}))
    before = starts(berth)

    restart(berth.instances().filter(revision=1)[0].name, berth.instances().get(revision=2).name)
    berth.settle()

    assert berth.revisions() == [1, 1, 2]
    assert len(set(before.values()) & set(starts(berth).values())) == 1
    assert berth.rollout().waiting_for == "approval"


def test_an_instance_that_is_down_restarts_at_once_and_its_age_begins_again(berth):
    berth.join("a")
    berth.deploy(service(count=1, version="hang"))
    before = starts(berth)
    berth.wait(20)
    assert berth.instances().get().started_at == berth.now - 20

    restart("web-1")
    berth.settle()

    assert starts(berth)["web-1"] != before["web-1"]
    assert berth.instances().get().started_at == berth.now


def test_what_cannot_restart_is_refused(berth):
    berth.join("a")
    berth.deploy(service(count=1), {"kind": "Service", "name": "idle", "count": 1})
    hosts.set_state(actor=BERTH, names=["a"], state="maintenance")

    with pytest.raises(Conflict, match="a is in maintenance"):
        restart("web-1")
    with pytest.raises(Conflict, match="runs nothing"):
        restart("idle-1")


def test_a_restart_waits_for_a_shared_budget(berth):
    berth.join("a", "b")
    budget = {"kind": "Budget", "name": "both", "services": ["web", "db"], "max_unavailable": 1}
    berth.deploy(budget, *(service(name, count=2, stateful=True) for name in ("web", "db")))
    before = set(berth.instances().values_list("start", flat=True))
    everything, seen = Instance.objects.with_readiness(), []

    restart("web-1", "db-1")
    berth.settle(lambda: seen.append(everything.filter(ready=True).count()))

    assert min(seen) == 3
    assert not everything.filter(restart=True)
    assert not before <= set(starts(berth).values())


def test_a_restart_that_must_wait_does_not_hide_that_a_rollout_is_blocked(berth):
    berth.join("a", "b")
    fields = {"count": 2, "stateful": True, "rollout": {"max_surge": 1, "max_unavailable": 0}}
    berth.deploy(service(**fields))
    berth.deploy(service(version=2, **fields))

    restart("web-1")
    berth.settle()

    assert (berth.rollout().state, "cannot surge" in berth.rollout().message) == ("blocked", True)


def test_a_stateful_instance_gets_no_successor_in_the_place_of_a_missing_one(berth):
    berth.join("a", "b")
    berth.deploy(service(count=2, stateful=True, **ONE_EACH))
    berth.deploy(delete=[Ref("Host", "", "b")], yes=True)
    berth.join("c")
    before = starts(berth)

    restart("web-1")
    berth.settle()

    assert starts(berth) == before
    assert list(before) == ["web-1"]
