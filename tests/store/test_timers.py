"""The installation has one clock, and no step of it changes a wait."""

import pytest
from django.apps import apps
from django.db.models import FloatField

from placement import clock
from placement.agent_api.seats import SeatRequest, claim_seats
from placement.models import Agent, Installation
from placement.store import timers
from tests.harness import service
from tests.jobs import helpers as jobs

STEPS = [2, -2, 4.5, 3_600, -3_600]
# Times that only record the past, lengths of time, a schedule's times of day, and what
# `rollouts.skip_time` moves.
NO_TIMERS = {
    "Frame.at",
    "Instance.started_at",
    "Job.due_at",
    "JobRun.timeout",
    "KeptData.used_at",
    "LoginAttempt.at",
    "LogTail.wanted_until",
    "ProjectUpload.wanted_at",
    "Rollout.deadline_at",
    "Rollout.deadline_left",
    "PastHost.left_at",
    "Service.ready_delay",
    "Stream.opened_at",
    "Tombstone.at",
    "Upload.begun_at",
}


def step_clock(berth, seconds):
    berth.clock_error += seconds
    berth.settle()  # a pass comes before anyone has noticed
    timers.keep_time()
    assert clock.now() == berth.now + berth.clock_error
    berth.settle()


def test_every_stored_time_is_known_to_be_a_timer_or_not():
    stored = {
        f"{model.__name__}.{field.name}"
        for model in apps.get_app_config("placement").get_models()
        for field in model._meta.fields
        if isinstance(field, FloatField)
    }
    moved = {f"{model.__name__}.{name}" for model, names in timers.TIMERS.items() for name in names}

    assert stored == moved | NO_TIMERS


@pytest.mark.parametrize("seconds", STEPS)
@pytest.mark.parametrize(
    "rollout",
    [
        pytest.param({"steps": [{"to": 1, "wait": "10m"}]}, id="wait"),
        pytest.param({"steps": [{"to": 1}], "min_ready": "10m", "deadline": "1h"}, id="min_ready"),
    ],
)
def test_no_step_of_the_clock_changes_a_wait(berth, rollout, seconds):
    berth.join("a", "b", "c")
    berth.deploy(service(count=3))
    berth.wait(700)
    berth.deploy(service(count=3, version=2, rollout=rollout))
    berth.wait(300)

    step_clock(berth, seconds)

    berth.wait(299)
    assert berth.revisions().count(2) == 1
    berth.wait(2)
    assert berth.revisions().count(2) > 1


@pytest.mark.parametrize("seconds", STEPS)
def test_no_step_of_the_clock_changes_a_silence(berth, seconds):
    berth.join("a", "b", "c")
    berth.wait(40)
    berth.agents["a"].silent = True
    berth.wait(20)

    step_clock(berth, seconds)

    berth.wait(9)
    assert not Agent.objects.filter(reachable=False).exists()
    berth.wait(2)
    assert Agent.objects.get(reachable=False).host.name == "a"


@pytest.mark.parametrize("seconds", STEPS)
def test_no_step_of_the_clock_makes_a_reboot_look_like_a_copy(berth, seconds):
    berth.join("a")
    berth.agents["a"].silent = True
    rebooted = [SeatRequest(berth.agents["a"].id, "next boot", machine="a")]
    assert claim_seats(rebooted) == [False]

    step_clock(berth, seconds)

    berth.wait(21)
    assert claim_seats(rebooted) == [True]


@pytest.mark.parametrize("seconds", STEPS)
def test_no_step_of_the_clock_changes_how_long_a_run_waits_for_room(berth, seconds):
    jobs.join(berth, "a")
    berth.apply(jobs.job(timeout="10m", resources={"cpu": 64}))
    berth.wait(700)
    jobs.start(berth)
    berth.wait(300)

    step_clock(berth, seconds)

    berth.wait(299)
    assert jobs.last_run().state == "pending"
    berth.wait(10)
    assert jobs.last_run().state == "failed"


def test_a_process_that_was_suspended_moves_no_timer(berth):
    berth.join("a")
    clock.setting.offset -= 600  # its monotonic clock stood still, while others went on

    timers.keep_time()

    assert (clock.now(), Agent.objects.get().seen_at) == (berth.now, berth.now)
    assert Installation.objects.get().clock_steps == 0
