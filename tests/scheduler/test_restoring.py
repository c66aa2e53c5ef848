"""What a restored server finds on its hosts, and what it does about that once it is resumed."""

from functools import partial

import pytest

from placement.access.actors import BERTH
from placement.operations import restoring, rollouts
from tests.harness import WEB, service
from tests.scheduler.test_lack_of_room import stays_up
from tests.simulation.restore import restored_afterwards


def single(version, **fields):
    return service(version=version, count=1, resources={"cpu": 1}, **fields)


def filler(count):
    return service("filler", count=count, resources={"cpu": 1})


def hold_and_hear(berth):
    restoring.hold()
    for agent in berth.agents.values():
        agent.told = None
    berth.exchange()


def processes(berth):
    running = berth.agents["a"].running
    return [start for name, (start, _) in running.items() if "web" in name]


@pytest.mark.parametrize("backed_up", ["at rest", "during an update", "during a restart"])
@pytest.mark.parametrize("applied_again", [False, True])
@pytest.mark.parametrize("min_ready", [0, 5])
def test_an_only_instance_waits_for_room_for_its_successor(
    berth, backed_up, applied_again, min_ready
):
    web = partial(single, rollout={"min_ready": min_ready})
    berth.join("a")
    berth.deploy(web(1), filler(6))
    berth.wait(10)
    if backed_up == "during an update":
        berth.apply(web(2))
    elif backed_up == "during a restart":
        rollouts.restart(actor=BERTH, key=WEB)
    with restored_afterwards():
        berth.deploy(web(3))
        berth.wait(20)
        berth.deploy(filler(7))
    hold_and_hear(berth)
    before = processes(berth)
    if applied_again:
        berth.apply(web(3))
    berth.apply(filler(7))

    restoring.resume_scheduling(actor=BERTH)
    berth.settle(stays_up(berth, "web"))

    assert (processes(berth), berth.service().status["phase"]) == (before, "blocked")
    assert "Make room, or allow one with max_unavailable" in berth.service().status["reason"]
    berth.join("b")
    for _ in range(2):
        berth.settle(stays_up(berth, "web"))
        berth.wait(min_ready)
    assert (berth.hosts(), berth.revisions()) == (["b"], [berth.service().revision])


@pytest.mark.parametrize("allowed", ["confirmed before the backup", "by its budget"])
def test_an_only_instance_is_replaced_in_place_if_downtime_is_allowed(berth, allowed):
    berth.join("a")
    berth.deploy(single(1), filler(7))
    if allowed == "by its budget":
        berth.deploy(single(1, rollout={"max_unavailable": 1}))
    else:
        berth.apply(single(2), yes=True)
    with restored_afterwards():
        berth.deploy(single(3), yes=True)
    hold_and_hear(berth)

    restoring.resume_scheduling(actor=BERTH)
    berth.settle()

    assert berth.revisions() == [berth.service().revision]
