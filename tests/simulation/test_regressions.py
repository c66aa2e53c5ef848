"""Faults that random seeds found, each as a small script that no change to the seeds can lose."""

import pytest

from placement.operations import rollouts
from tests.simulation.excuses import Excuse
from tests.simulation.scenario import running
from tests.simulation.timeline import Timeline


@pytest.fixture
def scenario(transactional_db):
    with running(Timeline(0), [0]) as scenario:
        yield scenario


def service(name, *, version=1, cpu=1, rollout=None, **fields):
    return {
        "kind": "Service",
        "name": name,
        "when_lost": "wait",
        "resources": {"cpu": cpu},
        "rollout": {"min_ready": 0, **(rollout or {})},
        "run": {"command": ["app"], "port": "auto", "env": {"VERSION": str(version)}},
        **fields,
    }


def apply(scenario, *services):
    """One after another, each compared with its plan. Gives what the last one did."""
    for each in services:
        scenario.compare_with_plan(scenario.operators.submit, each)
    return [" ".join(action[:3]) for action in scenario.monitor.actions]


@pytest.mark.parametrize(("other", "gets_it"), [("db", "api-2"), ("admin", "admin-1")])
def test_a_plan_gives_freed_room_to_the_service_whose_turn_is_first(scenario, other, gets_it):
    scenario.join([({}, 2)])
    apply(scenario, service("api", count=2, cpu=2), service(other, count=1))

    assert apply(scenario, service("api", count=2, cpu=1)) == ["update api-1 a", f"add {gets_it} a"]
    assert not scenario.time.excuses


def test_room_that_a_tied_service_frees_also_goes_to_the_first_in_turn(scenario):
    scenario.join([({}, 3)])
    api = service("api", count=1, cpu=2, placement={"beside": ["web"]})
    waiting = service("mail", per_host=1, cpu=2), service("search", count=1, cpu=2)
    apply(scenario, service("web", count=1), api, *waiting)

    assert apply(scenario, api | {"count": 0}) == ["remove api-1 a", "add mail-1 a"]
    assert not scenario.time.excuses


def test_a_tied_service_that_shrinks_frees_its_room_only_once_its_process_exits(scenario):
    scenario.join([({}, 2)])
    in_place = {"count": 1, "rollout": {"max_unavailable": 1}}
    waiting = service("api", count=1, placement={"beside": ["web"]}), service("db", per_host=1)
    apply(scenario, service("web", cpu=2, **in_place), *waiting)

    done = apply(scenario, service("web", version=2, **in_place))

    assert done == ["replace web-1 a", "add db-1 a"]
    assert not scenario.time.excuses


def test_freed_room_goes_to_another_service_while_a_release_command_runs(scenario):
    scenario.join([({}, 2)])
    migrating = service("api", count=1, cpu=2)
    migrating["run"]["release"] = {"command": ["migrate"]}
    apply(scenario, service("db", count=1, cpu=2), migrating, service("web", count=1))

    assert apply(scenario, service("db", count=0, cpu=2)) == ["remove db-1 a", "add web-1 a"]


def test_a_plan_replaces_first_what_has_not_been_ready_for_min_ready(scenario):
    [agent] = scenario.join([({}, 4)])
    agent.machine.active_share = 0
    apply(scenario, service("api", count=2))
    scenario.wait(60)
    apply(scenario, service("api", count=3))
    canary = {"max_unavailable": 1, "min_ready": 30, "steps": [{"to": 1, "approve": True}]}

    assert apply(scenario, service("api", count=3, version=2, rollout=canary)) == [
        "replace api-3 a"
    ]
    assert not scenario.time.excuses


def test_a_plan_warns_when_the_order_of_exits_decides_the_hosts(scenario):
    slow, quick = scenario.join([({}, 2), ({}, 2)])
    slow.machine.delays, quick.machine.delays = [5], [0]
    apply(
        scenario, service("web", count=2), service("api", per_host=1, placement={"avoid": ["web"]})
    )

    assert apply(scenario, service("web", count=0))[2:] == ["add api-1 b", "add api-2 a"]
    assert scenario.time.excuses == {Excuse.ORDER_OF_EXITS}
    warned = [each["name"] for each in scenario.operators.plan["services"] if each["warnings"]]
    assert warned == ["api"]


def test_a_plans_floor_holds_when_a_service_follows_another_to_a_new_host(scenario):
    scenario.join([({}, 4), ({}, 4)])
    web = service("web", count=1, placement={"max_per_host": 1})
    apply(scenario, web, service("agent", per_host=1, placement={"beside": ["web"]}))

    done = apply(scenario, web | service("web", version=2))

    assert done == ["add web-2 b", "add agent-2 b", "remove web-1 a", "remove agent-1 a"]
    assert [each["budget"]["floor"] for each in scenario.operators.plan["services"]] == [1, 1]


def test_a_blocked_service_says_so_while_an_old_instance_never_becomes_ready(scenario):
    scenario.join([({}, 4)])
    rollout = {"max_surge": 1, "max_unavailable": 0, "deadline": 40}
    hanging, fixed = (service("web", count=1, cpu=4, version=n, rollout=rollout) for n in (1, 2))
    hanging["run"]["env"]["FLAW"] = "hang"
    for each in (hanging, fixed):
        scenario.operators.submit(each)
        scenario.wait_until_idle()

    status = scenario.monitor.stored.named("web").status
    assert (status["state"], status["outcome"]) == ("blocked", "blocked")


def test_a_fix_replaces_broken_instances_in_waves_that_have_not_opened(scenario):
    scenario.join([({}, 4)] * 3)
    waves = {"placement": {"waves": {"size": 1}}, "rollout": {"deadline": 40}}
    hanging, fixed, next_one = (service("web", count=3, version=n, **waves) for n in (1, 2, 3))
    hanging["run"]["env"]["FLAW"] = "hang"
    fixed["rollout"]["steps"] = [{"to": 1, "approve": True}]  # so only the first wave is healthy

    for each in (hanging, fixed, next_one):
        scenario.operators.submit(each)
        scenario.wait_until_idle()

    web = scenario.monitor.stored.named("web")
    assert (web.last_good, web.status["phase"]) == (3, "healthy")


def test_a_plan_lists_a_blocked_move_that_it_makes_room_for(scenario):
    scenario.join([({}, 2), ({}, 2)])
    apply(scenario, service("api", count=1, cpu=1), service("db", count=1, cpu=2))
    scenario.operators.edit_hosts(["a"], state="draining")
    scenario.wait_until_idle()

    done = apply(scenario, service("db", count=1, cpu=1))

    assert done == ["update db-1 b", "add api-2 b", "remove api-1 a"]
    assert [each["name"] for each in scenario.operators.plan["services"]] == ["api", "db"]


def test_scaling_beyond_the_room_is_not_done_while_a_rollout_is_paused(scenario):
    scenario.join([({}, 2)])
    canary = {"steps": [{"to": 1, "approve": True}]}
    apply(scenario, service("web", count=1), service("web", count=1, version=2, rollout=canary))
    scenario.operators.control(rollouts.pause, "web")

    scenario.operators.submit(service("web", count=5, version=2, rollout=canary))
    scenario.wait_until_idle()

    assert scenario.monitor.stored.named("web").status["outcome"] == "blocked"


def test_a_fix_replaces_a_broken_instance_while_hosts_in_maintenance_use_the_budget(scenario):
    scenario.join([({}, 4)] * 3)
    database = {"count": 3, "stateful": True, "placement": {"max_per_host": 1}}
    hanging, fixed = (service("db", version=n, **database) for n in (1, 2))
    hanging["run"]["env"]["FLAW"] = "hang"
    scenario.operators.submit(hanging)
    scenario.wait(5)
    scenario.operators.edit_hosts(["b", "c"], state="maintenance")

    scenario.operators.submit(fixed)
    scenario.wait_until_idle()

    assert scenario.monitor.stored.named("db").last_good == 2


def flawed(document, flaw="hang"):
    document["run"]["env"]["FLAW"] = flaw
    return document


def drain_that_cannot_finish(scenario, agent):
    """The `per_host` instance on a goes last, after one that has nowhere to go."""
    scenario.join([({}, 8)] * 3)
    apply(scenario, service("pinned", count=1, placement={"hosts": ["a"]}))
    scenario.operators.submit(agent)
    scenario.wait(5)
    scenario.operators.edit_hosts(["a"], state="draining")
    scenario.wait_until_idle()


def revisions(scenario, name):
    stored = scenario.monitor.stored
    rows = stored.of(stored.named(name))
    return sorted((stored.hosts[each.host_id].name, each.revision) for each in rows)


def test_a_drain_that_cannot_finish_holds_no_step_of_a_per_host_update(scenario):
    rollout = {"max_unavailable": 1, "steps": [{"to": 1, "wait": 1}]}
    drain_that_cannot_finish(scenario, service("agent", per_host=1, rollout=rollout))

    scenario.operators.submit(service("agent", per_host=1, version=2, rollout=rollout))
    scenario.wait_until_idle()

    assert revisions(scenario, "agent") == [("a", 1), ("b", 2), ("c", 2)]


def test_a_fix_replaces_broken_instances_while_one_that_leaves_last_holds_the_surge(scenario):
    daemon = {"per_host": 1, "rollout": {"max_surge": 1, "max_unavailable": 1, "deadline": 40}}
    drain_that_cannot_finish(scenario, flawed(service("agent", **daemon)))

    scenario.operators.submit(service("agent", version=2, **daemon))
    scenario.wait_until_idle()

    assert revisions(scenario, "agent") == [("a", 1), ("b", 2), ("c", 2)]


def test_the_only_room_for_a_fix_goes_to_the_broken_instance(scenario):
    scenario.join([({}, 4)])
    database = {"count": 3, "stateful": True, "rollout": {"on_failure": "pause"}}
    apply(scenario, service("db", **database))
    scenario.operators.submit(flawed(service("db", version=2, **database), "crash"))
    scenario.wait(30)

    scenario.operators.submit(service("db", version=3, cpu=2, **database))
    scenario.wait_until_idle()

    assert revisions(scenario, "db") == [("a", 1), ("a", 1), ("a", 3)]


@pytest.mark.parametrize("other", [{"max_surge": 0, "max_unavailable": 1}, {"max_surge": 1}])
def test_an_instance_that_stops_before_its_move_keeps_its_next_place(scenario, other):
    [agent] = scenario.join([({}, 2)])
    in_place = service("api", count=1, rollout={"max_surge": 0, "max_unavailable": 1})
    apply(scenario, in_place, service("web", count=1, rollout=other))
    scenario.join([({}, 1)])
    agent.machine.delays = [5]

    scenario.compare_with_plan(lambda: scenario.operators.edit_hosts(["a"], state="draining"))

    assert (revisions(scenario, "api"), revisions(scenario, "web")) == ([("b", 1)], [("a", 1)])
    assert not scenario.time.excuses


def test_a_place_is_kept_while_its_instance_is_asked_whether_it_may_stop(scenario):
    scenario.join([({}, 2)])
    in_place = {"count": 1, "rollout": {"max_surge": 0, "max_unavailable": 1}}
    asked = service("api", **in_place)
    asked["run"]["ok_to_stop"] = ["may-i"]
    apply(scenario, asked, service("web", **in_place))
    scenario.join([({}, 1)])

    scenario.compare_with_plan(lambda: scenario.operators.edit_hosts(["a"], state="draining"))

    assert (revisions(scenario, "api"), revisions(scenario, "web")) == ([("b", 1)], [("a", 1)])


def test_an_update_moves_an_instance_whose_zone_has_room_if_the_spread_holds_the_first(scenario):
    scenario.join([({"zone": "x"}, 3), ({"zone": "y"}, 3)])
    web = {"count": 4, "placement": {"spread": [{"key": "zone"}]}, "rollout": {"batch_size": 1}}
    apply(scenario, service("web", **web))
    scenario.join([({"zone": "y"}, 2)])

    apply(scenario, service("web", version=2, cpu=2, **web))

    assert ("c", 2) in revisions(scenario, "web")
