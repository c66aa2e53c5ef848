"""When a service gets its next pass."""

import pytest
from django.db import transaction

from placement.models import Instance, Rollout, Service
from placement.store import notify, urgency
from tests.harness import service

MANY = urgency.FEW + 1


def next_passes(berth):
    return {due_at - berth.now for due_at in Service.objects.values_list("due_at", flat=True)}


def started(berth, services, min_ready, **fields):
    """Gives the seconds until the next pass of each, once its instance has been reported."""
    berth.join("a")
    rollout = {"min_ready": min_ready}
    berth.apply(*(service(f"s{n}", count=1, rollout=rollout, **fields) for n in range(services)))
    berth.schedule()
    berth.exchange()
    return next_passes(berth)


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


def on_two_hosts(services, version):
    fields = {"rollout": {"min_ready": "1s", "max_surge": 2}, "count": 2, "version": version}
    return [service(f"s{n}", **fields) for n in range(services)]


@pytest.mark.parametrize(
    ("services", "after_one", "after_both"),
    [pytest.param(urgency.FEW, 0, 0, id="few services"), pytest.param(MANY, 2, 1, id="busy")],
)
def test_a_busy_scheduler_waits_a_little_for_the_rest_of_a_batch_to_start(
    berth, services, after_one, after_both
):
    berth.join("a", "b")
    berth.apply(*on_two_hosts(services, version=1))
    berth.schedule()

    berth.agents["b"].silent = True
    berth.exchange()
    assert next_passes(berth) == {after_one}
    berth.agents["b"].silent = False
    berth.exchange()
    assert next_passes(berth) == {after_both}


@pytest.mark.parametrize(
    ("services", "after_one"),
    [pytest.param(urgency.FEW, 0, id="few services"), pytest.param(MANY, 1, id="busy")],
)
def test_a_busy_scheduler_waits_a_little_for_the_rest_of_a_batch_to_exit(
    berth, services, after_one
):
    berth.join("a", "b")
    berth.deploy(*on_two_hosts(services, version=1))
    berth.wait(1)
    berth.deploy(*on_two_hosts(services, version=2))
    berth.now += 1
    berth.schedule()

    berth.agents["b"].silent = True
    berth.exchange()
    assert next_passes(berth) == {after_one}
    berth.agents["b"].silent = False
    berth.exchange()
    assert next_passes(berth) == {0}


@pytest.mark.parametrize("services", [1, 2, 4], ids=["part of a batch", "one batch", "two"])
def test_agents_are_woken_once_when_the_scheduler_has_caught_up(berth, monkeypatch, services):
    berth.join("a")
    berth.apply(*(service(f"s{n}", count=1) for n in range(services)))
    placed_when_woken = []
    monkeypatch.setattr("placement.scheduler.passes.TOGETHER", 2)
    monkeypatch.setattr("placement.scheduler.queue.TOGETHER", 2)
    monkeypatch.setattr(transaction, "on_commit", lambda callback: callback())
    monkeypatch.setattr(
        notify, "listeners", [lambda: placed_when_woken.append(Instance.objects.count())]
    )

    berth.schedule()

    assert placed_when_woken == [services]


@pytest.mark.parametrize("version", [2, "crash"], ids=["update", "rollback"])
@pytest.mark.parametrize("stateful", [False, True])
def test_no_pass_reads_a_deferred_column(berth, monkeypatch, version, stateful):
    read = []
    berth.join("a", "b")
    monkeypatch.setattr(Service, "refresh_from_db", lambda _, fields: read.append(fields))
    for each in (1, version):
        fields = {"stateful": stateful, "expose": {"host": "web.example.test"}}
        berth.deploy(service(count=2, version=each, **fields), yes=True)

    assert (berth.rollout().under_way, read) == (False, [])
