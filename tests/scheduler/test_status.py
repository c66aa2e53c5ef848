"""What a pass stores about a service, and when a rollout counts a revision as tried."""

import pytest

from placement.access.actors import BERTH
from placement.models import Event
from placement.operations import rollouts
from placement.spec.outbound import Webhook
from tests.api.conftest import Api
from tests.harness import WEB, PretendAgent, host, service

CANARY = {"steps": [{"to": 1, "approve": True}]}
TIMED = {"steps": [{"to": 1, "wait": "10m"}]}


@pytest.fixture(autouse=True)
def web(berth):
    berth.join("a", "b", "c")
    berth.deploy(service(count=3))


@pytest.fixture
def exits(monkeypatch):
    """Makes web-1 exit once more, and come back at once."""
    healthy, failures = PretendAgent._about, {"failures": 0, "message": "Exited with status 1."}
    monkeypatch.setattr(
        PretendAgent,
        "_about",
        lambda a, n: healthy(a, n) | (failures if n == "default/web-1" else {}),
    )
    return lambda: failures.update(failures=failures["failures"] + 1)


def trouble():
    found = Event.objects.filter(type__in=["service.troubled", "service.recovered"]).order_by("id")
    return list(found.values_list("type", "message"))


def test_a_crash_loop_is_a_state_of_the_service(berth, exits):
    for _ in range(5):
        exits()
        berth.wait(7)

    status = berth.service().status
    assert (status["phase"], status["restarts"], status["needs_person"]) == ("crash_loop", 5, True)
    assert trouble() == [("service.troubled", "web: web-1 keeps failing: Exited with status 1.")]
    assert "service.troubled" in Webhook(name="default").events
    metrics = Api(berth.token("viewer")).client.get("/metrics").text
    assert 'berth_service_phase{phase="crash_loop",project="default",service="web"} 1.0' in metrics
    assert 'berth_instances_restarts{project="default",service="web"} 5.0' in metrics

    berth.wait(300)
    assert (berth.service().status["phase"], trouble()[-1][0]) == ("healthy", "service.recovered")


def test_instances_that_wait_for_their_batch_are_no_trouble(berth):
    phases, batches = set(), {"batch_size": 1, "min_in_service": 3}

    berth.apply(service(version=2, count=8, rollout=batches))
    berth.settle(lambda: phases.add(berth.service().status["phase"]))

    assert ("unplaced" in phases, trouble(), berth.revisions()) == (False, [], [2] * 8)


def test_unplaced_instances_are_told_once(berth):
    for count in (4, 5, 3):
        berth.deploy(service(count=count, resources={"cpu": 8}))

    assert [event for event, _ in trouble()] == ["service.troubled", "service.recovered"]


def test_failures_far_apart_are_no_crash_loop(berth, exits):
    for _ in range(4):
        berth.wait(400)
        exits()
    berth.settle()

    status = berth.service().status
    assert (status["phase"], status["restarts"], trouble()) == ("healthy", 4, [])


@pytest.mark.parametrize("paused", [False, True])
def test_a_moving_drain_is_progressing_while_the_update_is_held(berth, paused):
    berth.deploy(service(version=2, rollout=CANARY))
    if paused:
        rollouts.pause(actor=BERTH, key=WEB)
    berth.apply(host("c", state="draining"))
    seen = set()

    def look():
        if berth.instances().exclude(state="ready").exists():
            seen.add(berth.service().status["state"])

    for _ in range(3):
        berth.schedule()
        berth.now += 2  # so that a pass finds nothing to do but wait for the agent
        berth.schedule()
        look()
        berth.exchange()

    assert seen == {"progressing"}


def test_each_approval_is_asked_for_once_whatever_moves_meanwhile(berth):
    steps = [{"to": 1, "approve": True}, {"to": 2, "approve": True}]
    berth.deploy(service(version=2, rollout={"steps": steps}))
    asked = Event.objects.filter(type="rollout.waiting")

    berth.deploy(host("c", state="draining"))
    assert (berth.rollout().waiting_for, asked.count()) == ("approval", 1)

    rollouts.promote(actor=BERTH, key=WEB)
    berth.settle()
    assert (berth.rollout().waiting_for, asked.count()) == ("approval", 2)


def test_counts_are_kept_for_each_revision(berth):
    berth.deploy(service(version=2, rollout=CANARY))

    assert (
        berth.service().status["revisions"]
        == berth.rollout().counts["revisions"]
        == {"1": 2, "2": 1}
    )


def test_a_revision_deployed_at_count_zero_is_not_good_until_it_has_run(berth):
    berth.deploy(service(version=2, count=0, rollout=CANARY))
    berth.wait(3_600)
    assert (berth.rollout().waiting_for, berth.service().last_good) == ("scale_up", 1)

    berth.deploy(service(version=2, count=3, rollout=CANARY))
    assert (berth.rollout().waiting_for, berth.revisions()) == ("approval", [1, 1, 2])

    rollouts.promote(actor=BERTH, key=WEB)
    berth.settle()
    assert (berth.service().last_good, berth.revisions()) == (2, [2, 2, 2])


def test_no_step_passes_while_the_service_is_scaled_to_zero(berth):
    berth.deploy(service(version=2, rollout=TIMED))
    berth.deploy(service(version=2, count=0, rollout=TIMED))
    berth.wait(3_600)

    berth.deploy(service(version=2, count=3, rollout=TIMED))

    assert (berth.rollout().waiting_for, berth.revisions()) == ("wait", [1, 1, 2])


def test_a_wait_starts_again_when_the_canary_is_replaced(berth):
    berth.deploy(service(version=2, rollout=TIMED))
    berth.wait(590)

    berth.deploy(host(berth.instances().get(revision=2).host.name, state="draining"))

    berth.wait(590)
    assert berth.revisions() == [1, 1, 2]
    berth.wait(20)
    assert berth.revisions() == [2, 2, 2]


@pytest.mark.parametrize("jump", [3_600, -3_600])
def test_no_downtime_or_clock_jump_shortens_a_wait(berth, jump):
    berth.deploy(service(version=2, rollout=TIMED))
    berth.wait(300)

    berth.now += jump
    berth.settle()  # the worker is back before the first heartbeat
    berth.heartbeat()

    berth.wait(290)
    assert berth.revisions() == [1, 1, 2]
    berth.wait(320 if jump < 0 else 20)
    assert berth.revisions() == [2, 2, 2]
