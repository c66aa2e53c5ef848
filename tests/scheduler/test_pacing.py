"""When a service gets its next pass."""

import pytest

from placement.models import Rollout, Service
from placement.store import urgency
from tests.harness import service

MANY = urgency.FEW + 1


def started(berth, services, min_ready, **fields):
    """Gives the seconds until the next pass of each, once its instance has been reported."""
    berth.join("a")
    rollout = {"min_ready": min_ready}
    berth.apply(*(service(f"s{n}", count=1, rollout=rollout, **fields) for n in range(services)))
    berth.schedule()
    berth.exchange()
    return {due_at - berth.now for due_at in Service.objects.values_list("due_at", flat=True)}


@pytest.mark.parametrize(
    ("services", "min_ready", "delay"),
    [
        pytest.param(urgency.FEW, "1s", 0, id="few services"),
        pytest.param(MANY, 0, 0, id="available at once"),
        pytest.param(MANY, "500ms", 0.5, id="until it is available"),
        pytest.param(MANY, "30s", 1, id="a second at most"),
    ],
)
def test_a_busy_scheduler_does_not_hurry_for_a_ready_instance(berth, services, min_ready, delay):
    assert started(berth, services, min_ready) == {delay}


def test_a_failure_brings_a_pass_at_once(berth):
    assert started(berth, MANY, "30s", version="crash") == {0}


def test_the_rollouts_end_no_later_for_it(berth):
    started(berth, MANY, "1s")
    berth.now += 1
    berth.schedule()

    assert set(Rollout.objects.values_list("state", flat=True)) == {"succeeded"}
    assert set(Service.objects.values_list("ready_delay", flat=True)) == {0}
