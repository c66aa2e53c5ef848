"""What only shows when things take time, or fail."""

import pytest

from placement.spec.fields import Ref
from tests.engine.builders import WEB, budget, host, hosts, on, service, zoned
from tests.engine.world import World

CANARY = {"steps": [{"to": 1, "approve": True}]}


def running(machines, instances, **fields):
    fields.setdefault("count", None if "per_host" in fields else len(instances.split()))
    world = World(machines, service(**fields), on(instances))
    world.deploy = lambda version: world.apply(service(version=version, **fields))
    return world


def done(step):
    return [f"{action.action} {action.instance} {action.host}" for action in step.actions]


def test_a_slight_change_of_policy_moves_only_those_that_must_leave():
    names = " ".join(f"h{number}" for number in range(100))
    world = running([*hosts(names)[1:], host("h0", labels={"old": ""})], names)

    world.apply(service(placement={"selector": "!old"}))
    world.run()

    assert [action[:3] for action in world.actions] == [
        ("add", "web-101", "h1"),
        ("remove", "web-1", "h0"),
    ]


def test_excluding_a_host_and_lowering_the_count_stops_only_its_instance():
    world = running(hosts("a b c"), "a b c")

    world.apply(service(count=2, placement={"hosts": ["a", "c"]}))
    world.run()

    assert [action[:2] for action in world.actions] == [("remove", "web-2")]


def test_two_drains_make_one_move_at_a_time():
    world = running(hosts("a b c d"), "a b")
    world.edit_host("a", "draining")
    world.schedule()
    world.edit_host("b", "draining")

    world.run()

    assert [action.action for action in world.actions] == ["add", "remove", "add", "remove"]


@pytest.mark.parametrize("held", [False, True])
def test_a_drained_canary_stays_a_canary(held):
    world = running(hosts("a b c"), "a b", rollout=CANARY)
    world.deploy(2)
    world.run()
    world.fleet.amend(WEB, held=held)

    world.edit_host("a", "draining")
    assert (world.run().waiting_for, world.layout()) == ("hold" if held else "approval", "b:1 c:2")

    world.fleet.amend(WEB, held=False)
    world.promote()
    assert (world.run().rolled_out, world.layout()) == (True, "b:2 c:2")


@pytest.mark.parametrize("deleted", [False, True])
def test_a_canary_survives_the_loss_of_the_only_host(deleted):
    world = running(host("a"), "a a a a", rollout=CANARY)
    world.deploy(2)
    world.run()
    world.lose("a")
    world.run()
    if deleted:
        world.apply(deletions=[Ref("Host", "", "a")])

    world.apply(host("b"))

    assert (world.run().waiting_for, world.layout()) == ("approval", "b:1 b:1 b:1 b:2")


def test_a_step_is_not_passed_while_its_canary_is_away():
    world = running(host("a"), "a a", rollout={"steps": [{"to": 1, "wait": 900}]})
    world.deploy(2)
    world.run()
    world.lose("a")

    end = world.run(replace_after=9_000)

    assert (end.state, end.position.step) == ("blocked", 0)


def test_an_update_that_reached_no_host_has_not_succeeded():
    world = running(host("a", state="maintenance"), "a")
    world.deploy(2)

    end = world.run()

    assert (end.rolled_out, end.message) == (False, "The update goes on when a returns.")


def test_a_new_revision_supersedes_one_under_way():
    world = running(hosts("a b c d"), "a b c d", rollout={"steps": [{"to": 3, "approve": True}]})
    world.deploy(2)
    world.run()

    world.deploy(3)
    world.run()
    assert (sorted(each.revision for each in world.running()), world.facts().last_good) == (
        [1, 3, 3, 3],
        1,
    )


def test_an_aborted_revision_is_never_started_again():
    world = running(hosts("a b"), "a b")
    world.deploy(2)
    world.broken.add(2)
    world.run()
    world.abort()
    world.actions.clear()

    world.apply(service(count=4))
    world.run()

    assert world.layout() == "a:1 a:1 b:1 b:1"
    assert {each.revision for each in world.actions if each.action != "remove"} == {1}


def test_a_host_that_was_offline_catches_up_without_steps():
    world = running(hosts("a b c"), "a b c", rollout=CANARY, when_lost="wait")
    world.lose("c")
    world.deploy(2)
    world.promote()

    end = world.run()
    assert end.rolled_out
    assert end.message == "2 updated, 1 deferred. 1 instance down on 1 silent host (c)."

    world.find_again("c")
    assert (world.run().state, world.layout()) == ("settled", "a:2 b:2 c:2")


def test_a_lost_instance_is_replaced_on_time_and_stays_reserved():
    world = running(zoned("a1 b1"), "a1 b1", placement={"spread": [{"key": "zone"}]})
    world.lose("a1")
    assert (done(world.schedule()), world.last[WEB].due_at) == ([], 120)

    world.now = 120
    assert done(world.schedule()) == ["add web-3 b1", "remove web-1 a1"]
    assert world.actions[-1].cause == "lost"
    assert (world.run().state, world.last[WEB].counts.stopping) == ("settled", 1)


@pytest.mark.parametrize(
    ("machines", "fields"),
    [
        pytest.param("a b", {"when_lost": "wait"}, id="told to wait"),
        pytest.param("a b", {"stateful": True}, id="stateful"),
        pytest.param("a", {}, id="nothing could replace it"),
    ],
)
def test_an_unreachable_instance_is_kept(machines, fields):
    world = running(hosts(machines), "a", **fields)
    world.lose("a")

    world.run()

    assert world.actions == []


def test_a_stateful_instance_is_gone_before_another_takes_its_place():
    world = running(hosts("a b"), "a", stateful=True)
    world.edit("web-1", goal="remove")
    world.lose("a")
    world.run()
    assert world.actions == []

    world.find_again("a")
    world.run()
    assert world.layout() == "a:1"


def test_a_step_waits_for_health_then_time_then_gates_then_approval():
    step = {"to": 1, "wait": 60, "gates": [{"http": "http://gate.test/"}], "approve": True}
    world = running(hosts("a b"), "a b", rollout=budget(0, 1, steps=[step]))
    world.deploy(2)
    world.schedule()
    world.edit("web-1", previous=None, ready_at=0.0)

    def at(now):
        world.now = now
        taken = world.schedule()
        return taken.waiting_for, taken.due_at, done(taken)

    assert at(4) == ("health", 5, [])
    assert at(5) == ("wait", 65, [])
    assert (
        world.last[WEB].message == "Step 1 of 1: 1 of 2 instances on revision 2. Watching for 1m."
    )
    assert at(65) == ("gates", None, [])
    world.note(gated=1)
    assert at(66) == ("approval", None, [])
    world.promote()
    assert at(67) == ("", None, ["replace web-2 b"])


def test_batches_are_a_pause_apart_and_none_follows_the_last():
    world = running(hosts("a b"), "a b", rollout={"batch_size": 1, "pause": 30, "min_ready": 0})
    world.deploy(2)
    world.schedule()
    world.now = 7
    world.edit("web-1", previous=None, ready_at=7.0)

    paused = world.schedule()
    assert (paused.state, paused.waiting_for, paused.due_at) == ("waiting", "pause", 37)

    world.now = 37
    assert done(world.schedule()) == ["replace web-2 b"]
    world.edit("web-2", previous=None, ready_at=37.0)
    end = world.schedule()
    assert (end.state, end.rolled_out) == ("settled", True)


def test_a_drain_outlasts_a_pause_while_approval_is_pending():
    world = running(hosts("a b c d"), "a b c", rollout=budget(1, 0, pause=30, **CANARY))
    world.deploy(2)
    world.run()

    for name in "bc":
        world.edit_host(name, "draining")

    assert (world.run().waiting_for, world.layout()) == ("approval", "a:1 a:2 d:1")


def test_a_wave_opens_when_the_one_before_is_available():
    world = running(hosts("a b"), "a b", rollout=budget(0, 2), placement={"waves": {"size": 1}})
    world.deploy(2)
    world.broken.add(2)

    assert (world.run().waiting_for, world.layout()) == ("health", "a:2 b:1")


def test_a_held_update_repairs_with_the_last_good_revision():
    world = running(hosts("a b c"), "a b")
    world.deploy(2)
    world.fleet.amend(WEB, held=True)

    world.apply(service(version=2, count=3))

    assert (world.run().waiting_for, world.layout()) == ("hold", "a:1 b:1 c:1")


def test_a_held_first_deploy_starts_nothing():
    world = World(host("a"))
    world.apply(service(count=1))
    world.fleet.amend(WEB, held=True)

    end = world.run()

    assert (end.waiting_for, end.rolled_out, world.actions) == ("hold", False, [])


def test_a_revision_that_ran_nowhere_is_not_rolled_out():
    world = World(host("a"))
    world.apply(service(count=1, resources={"cpu": 1}))

    end = world.run()

    assert (end.state, end.rolled_out, end.wants_room) == ("blocked", False, True)
    assert end.message == "No host can take it (1 host: Insufficient cpu)."


def test_a_rollout_ends_only_when_the_retired_have_exited():
    world = running(host("a"), "a", rollout={"min_ready": 0})
    world.deploy(2)
    world.schedule()
    world.edit("web-2", ready_at=0.0)
    world.schedule()

    waiting = world.schedule()

    assert (waiting.waiting_for, waiting.rolled_out) == ("exit", False)
    assert world.run().rolled_out


def test_other_stops_go_ahead_of_one_that_is_refused():
    world = running(hosts("a b"), "a b", rollout=budget(0, 1))
    world.edit("web-1", refusing_until=1000.0)
    world.deploy(2)

    assert (world.run().due_at, world.layout()) == (1000, "a:1 b:2")


@pytest.mark.parametrize("size", [{"count": 3}, {"per_host": 1}])
def test_hosts_take_turns_to_stop_for_maintenance(size):
    world = running(hosts("a b c"), "a b c", **size)
    for name in "ba":
        world.edit_host(name, "maintenance", halt=True)
    assert world.run().message.startswith("b waits its turn")

    world.edit_host("a", "active", halt=False)
    world.run()

    assert [action[:2] for action in world.actions] == [
        ("halt", "web-1"),
        ("resume", "web-1"),
        ("halt", "web-2"),
    ]


def test_a_stop_that_the_budget_can_never_afford_is_blocked():
    world = running(hosts("a b"), "a a b")
    world.edit_host("a", "maintenance", halt=True)

    end = world.run()

    assert (end.state, world.actions) == ("blocked", [])
    assert "would take 2 instances out of service, and the budget allows 1" in end.message


@pytest.mark.parametrize(
    ("instances", "rollout", "halted"), [("a", budget(1, 0), []), ("a b", {}, ["web-1"])]
)
def test_a_crash_does_not_let_maintenance_stop_the_last_instance(instances, rollout, halted):
    world = running(hosts("a b"), instances, rollout=rollout)
    for name in "ab":
        world.edit_host(name, "maintenance", halt=True)
    before = world.run()
    world.edit(f"web-{len(halted) + 1}", ready_at=None)

    after = world.schedule()

    assert (after.actions, after.message) == ([], before.message)
    assert [action.instance for action in world.actions] == halted


def test_a_step_whose_canary_is_away_does_not_spend_its_deadline_on_an_old_instance():
    rollout = budget(0, 1, steps=[{"to": 1, "wait": 60}])
    world = running(hosts("a b"), "a b", per_host=1, rollout=rollout)
    world.deploy(2)
    world.schedule()
    world.edit_host("a", reachable=False)
    world.edit("web-2", ready_at=None)

    step = world.schedule()

    assert (step.state, step.message) == ("blocked", "The update goes on when a returns.")


def test_a_deleted_service_stops_everything_and_returns_as_a_new_one():
    world = running([host("a"), host("b", reachable=False)], "a b", rollout=CANARY)
    world.apply(deletions=[Ref("Service", "default", "web")])
    world.run()
    assert world.layout() == ""

    world.deploy(1)

    assert world.run().rolled_out
    assert [each[:3] for each in world.running()] == [("web-3", "a", 2), ("web-4", "a", 2)]


def test_a_broken_service_can_still_be_drained():
    world = World(hosts("a b"), service(count=2), on("a a", ready=False))
    world.broken.add(1)
    world.edit_host("a", "draining")

    world.run()

    assert world.layout() == "b:1 b:1"
