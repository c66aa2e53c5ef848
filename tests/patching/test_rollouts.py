"""Host rollouts through the real operations and scheduler."""

import pytest
from django.db import transaction

from placement import models
from placement.access.actors import BERTH
from placement.errors import Conflict, NeedsConfirmation
from placement.operations import hosts, restoring
from placement.spec.errors import Invalid
from placement.spec.fields import Ref
from placement.store import cache
from tests.harness import host, service
from tests.jobs import helpers as jobs
from tests.patching.pretend import ABLE, FAILED, RUNNING

NEVER_DOWN = {"max_surge": 1, "max_unavailable": 0}
ACTIVE = dict.fromkeys("abcd", "active")
FREEZE = {"kind": "Freeze", "name": "quiet", "end": "2090-01-01T00:00:00Z"}


@pytest.fixture
def fleet(berth, patching):
    patching.join(*"abcd")
    berth.deploy(
        service(count=3, rollout=NEVER_DOWN),
        service("db", count=3, stateful=True, placement={"max_per_host": 1}),
        service("exporter", per_host=1, rollout={"max_unavailable": 2}),
    )


def ready(berth, name):
    return berth.instances(name).filter(ready=True).count()


def events(prefix):
    found = models.Event.objects.filter(type__startswith=prefix).order_by("id")
    return [each.type.removeprefix(prefix) for each in found]


def test_it_moves_what_can_move_and_stops_the_rest_within_every_budget(berth, patching, fleet):
    hosts.set_state(actor=BERTH, names=["c"], state="cordoned")
    before = {name: berth.hosts(name) for name in ("db", "exporter")}
    fewest = {"web": 3, "db": 3, "exporter": 4}

    def watch():
        fewest.update({name: min(least, ready(berth, name)) for name, least in fewest.items()})

    plan = patching.begin(reboot=True, max_hosts="100%", waves=[])
    berth.settle(watch)

    assert (patching.rollout.state, patching.rollout.message) == ("succeeded", "4 of 4 hosts done.")
    assert (fewest["web"], fewest["db"], fewest["exporter"] >= 2) == (3, 2, True)
    assert sorted(patching.given()) == sorted(patching.given("reboot")) == [*"abcd"]
    assert patching.given()[:1] == plan["rounds"][0]["hosts"]
    assert {name: berth.hosts(name) for name in before} == before
    assert [ready(berth, name) for name in fewest] == [3, 3, 4]
    assert patching.states == ACTIVE | {"c": "cordoned"}
    assert (events("host.rollout_"), events("service.troubled")) == (["started", "succeeded"], [])


def test_a_lone_database_needs_confirmation(berth, patching):
    patching.join("a", "b")
    berth.deploy(service("db", count=1, stateful=True), service(count=1))

    with pytest.raises(NeedsConfirmation) as asked:
        patching.start()
    assert [each["service"] for each in asked.value.plan["losses"]] == ["db"]
    assert not models.HostRollout.objects.exists()

    patching.start(yes=True)
    assert (patching.rollout.state, ready(berth, "db")) == ("succeeded", 1)


def test_a_service_that_came_later_goes_down_only_after_approval(berth, patching):
    patching.join("a", "b")
    patching.answers["a"] = RUNNING
    patching.start()
    berth.deploy(service("db", count=1, stateful=True))
    patching.release()

    rollout = patching.rollout
    assert (rollout.current.outcome, ready(berth, "db")) == ("approval", 1)
    assert "db down" in rollout.message
    with pytest.raises(Conflict, match="has changed"):
        patching.steer("approve", version=rollout.version - 1)
    patching.steer("approve", version=rollout.version)
    assert (patching.rollout.state, patching.given()) == ("succeeded", ["a", "b"])


def test_a_failed_command_stops_it_and_is_never_run_again(berth, patching, fleet):
    patching.answers["a"] = FAILED
    patching.start(canary="a", reboot=True)
    berth.wait(10)

    rollout = patching.rollout
    assert (rollout.current.outcome, rollout.cause) == ("failed", f"a: {FAILED['message']}")
    assert (patching.given(), patching.given("reboot")) == (["a"], [])
    assert (patching.states, ready(berth, "db")) == (ACTIVE | {"a": "cordoned"}, 3)
    assert rollout.turns.get(name="a").output == "no\n"

    patching.steer("resume")
    assert (patching.rollout.state, sorted(patching.given())) == ("failed", [*"abcd"])


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        pytest.param("silent", "a: It did not return from its reboot within 1m.", id="no return"),
        pytest.param("unhealthy", "a: db-1 did not become available within 1m.", id="unhealthy"),
    ],
)
def test_a_host_that_does_not_come_back_well_stops_it(berth, patching, trouble, cause):
    patching.join(*"abc")
    berth.deploy(service("db", count=3, stateful=True))
    patching.answers["a", "reboot"] = RUNNING
    patching.start(canary="a", reboot=True, step_timeout="1m")
    agent = berth.agents["a"]
    agent.silent, about = trouble == "silent", agent._about
    agent._about = lambda name: about(name) | {"state": "starting"}
    patching.release()

    berth.wait(55)
    assert not patching.rollout.cause
    berth.wait(10)
    assert (patching.rollout.cause, patching.given()) == (cause, ["a"])


def test_downtime_of_the_server_counts_toward_no_timeout(berth, patching):
    patching.join("a")
    patching.answers["a"] = RUNNING
    patching.start(step_timeout="1m")

    berth.now += 3_600
    berth.settle()
    berth.heartbeat()
    berth.wait(10)

    assert patching.stages == {"a": "command"}


@pytest.mark.parametrize("verb", ["pause", "abort", "freeze"])
def test_when_it_is_held_begun_commands_finish_and_other_hosts_return(berth, patching, verb):
    patching.join(*"abcdef")
    berth.deploy(service(count=1, placement={"hosts": ["c", "f"]}, run={"ok_to_stop": ["ok"]}))
    berth.agents["c"].answer = lambda _: {"verdict": "refused"}
    patching.answers["b"] = RUNNING
    patching.start(hosts=[*"abcd"], canary="a", max_hosts=2, waves=[], reboot=True)
    assert patching.stages["b"] == "command"
    assert patching.stages["c"] == "draining"

    berth.deploy(FREEZE) if verb == "freeze" else patching.steer(verb)
    assert (patching.states["b"], patching.states["c"]) == ("maintenance", "active")
    patching.release()

    assert patching.stages == {"a": "done", "b": "done", "c": "pending", "d": "pending"}
    assert set(patching.states.values()) == {"active"}
    expected = {"pause": "paused", "abort": "rolled_back", "freeze": "waiting"}
    assert patching.rollout.state == expected[verb]
    if verb != "abort":
        berth.agents["c"].answer = lambda _: {"verdict": "ok"}
        patching.steer("override_freeze", reason="It cannot wait.")
        patching.steer("resume")
        berth.wait(6)
        assert patching.rollout.state == "succeeded"


def test_the_freeze_of_a_project_holds_only_its_hosts(berth, patching):
    patching.join("a", "b")
    berth.deploy(service(count=1, placement={"hosts": ["a", "b"]}))
    berth.deploy(FREEZE | {"projects": ["default"]})

    plan = patching.start()

    assert plan["warnings"] == [patching.rollout.message]
    assert (patching.rollout.waiting_for, patching.given()) == ("freeze", ["b"])
    berth.deploy(delete=[Ref("Freeze", "", "quiet")])
    assert patching.rollout.state == "succeeded"


def test_nobody_puts_a_host_to_work_during_its_turn(berth, patching, fleet):
    patching.answers["a"] = RUNNING
    patching.start(canary="a")

    with pytest.raises(Invalid, match="host rollout"):
        hosts.set_state(actor=BERTH, names=["a"], state="active")
    with pytest.raises(Conflict, match="has its order"):
        patching.steer("skip", host="a")
    with pytest.raises(Conflict, match="still under way"):
        patching.start()
    berth.deploy(host("a", labels={"rack": "1"}))

    assert (patching.states["a"], berth.agents["a"].running) == ("maintenance", {})
    patching.release()
    assert patching.states == ACTIVE


def test_a_host_that_falls_silent_blocks_it_until_it_is_skipped(berth, patching):
    patching.join("a", "b")
    patching.answers["a"] = RUNNING
    patching.start()
    berth.agents["b"].silent = True
    berth.wait(40)
    patching.release()

    assert (patching.rollout.state, patching.rollout.message[:16]) == (
        "blocked",
        "b: It is silent.",
    )
    patching.steer("skip", host="b")
    assert patching.rollout.message == "1 of 2 hosts done, 1 skipped."


def test_a_new_agent_never_gets_the_order_of_the_one_before(berth, patching):
    patching.join("a")
    patching.answers["a"] = RUNNING
    patching.start()
    patching.orders.clear()

    hosts.apply_event(actor=BERTH, names=["a"], event="dismissed")
    models.Agent.objects.update(credential_digest="old")
    berth.schedule, schedule = lambda: False, berth.schedule
    patching.join("a")
    schedule()

    assert (patching.given(), patching.stages) == ([], {"a": "failed"})


def test_a_restored_server_reboots_no_host_that_is_back_in_service(berth, patching, fleet):
    patching.answers["a"] = RUNNING
    patching.start(canary="a", reboot=True)
    with transaction.atomic():  # what happens after the backup
        patching.release()
        transaction.set_rollback(True)
    cache._cache.clear()
    orders = dict(patching.orders)

    restoring.hold()
    for agent in berth.agents.values():
        agent.told = None
    berth.settle()
    assert patching.rollout.state == "paused"
    with pytest.raises(Conflict, match="resume scheduling first"):
        patching.steer("resume")
    restoring.resume_scheduling(actor=BERTH)
    berth.wait(10)

    assert (patching.rollout.state, patching.states) == ("paused", ACTIVE)
    patching.steer("resume")
    berth.wait(10)
    # The same ids, which each agent answers from its records.
    assert (patching.rollout.state, patching.orders) == ("succeeded", orders)


def test_it_restores_a_spread_that_its_drains_have_skewed(berth, patching):
    for zone in "abc":
        patching.join(zone, zone=zone)
    berth.deploy(service(count=3, rollout=NEVER_DOWN, placement={"spread": [{"key": "zone"}]}))

    patching.start()

    assert (patching.rollout.state, berth.hosts()) == ("succeeded", [*"abc"])


def test_an_upgrade_leaves_instances_and_states_alone(berth, patching, fleet):
    starts = set(models.Instance.objects.values_list("start"))
    patching.answers["d"] = FAILED

    patching.start(command=None, upgrade_agent=True)

    assert (patching.rollout.state, patching.given("upgrade")) == ("failed", [*"abcd"])
    assert (set(models.Instance.objects.values_list("start")), patching.states) == (starts, ACTIVE)


def test_it_waits_for_a_shared_budget_and_says_who_uses_it(berth, patching):
    patching.join(*"abcd")
    berth.deploy(
        service("meta", count=2, stateful=True, placement={"hosts": ["a", "b"]}),
        service("data", count=2, stateful=True, placement={"hosts": ["c", "d"]}),
        {"kind": "Budget", "name": "storage", "services": ["meta", "data"]},
    )
    hosts.set_state(actor=BERTH, names=["d"], state="maintenance", stop=True)
    berth.settle()
    with pytest.raises(Conflict, match="budget storage"):
        patching.begin(hosts=["a", "b"])
    hosts.set_state(actor=BERTH, names=["d"], state="active")
    berth.settle()
    patching.begin(hosts=["a", "b"], max_hosts=2)

    hosts.set_state(actor=BERTH, names=["d"], state="maintenance", stop=True)
    berth.settle()

    assert (patching.given(), patching.rollout.state) == ([], "blocked")
    assert "budget storage, which allows 1 instance" in patching.rollout.message
    assert "It is used by data (data-2 on d)" in patching.rollout.message
    available = []
    hosts.set_state(actor=BERTH, names=["d"], state="active")
    berth.settle(lambda: available.append(ready(berth, "meta") + ready(berth, "data")))
    assert (patching.rollout.state, min(available)) == ("succeeded", 3)


def database(name, places, **fields):
    placement = {"hosts": [*places], "max_per_host": 1}
    return service(name, count=len(places), stateful=True, placement=placement, **fields)


def test_a_budget_that_only_a_person_can_free_blocks_it(berth, patching):
    patching.join(*"abc")
    berth.deploy(database("db", "abc"))
    patching.begin(hosts=["a"])

    hosts.set_state(actor=BERTH, names=["c"], state="maintenance", stop=True)
    berth.settle()

    message = "a: It waits for the budget of db, which is used by db (db-3 on c)."
    assert (patching.rollout.state, patching.rollout.message) == ("blocked", message)
    hosts.set_state(actor=BERTH, names=["c"], state="active")
    berth.settle()
    assert patching.rollout.state == "succeeded"


@pytest.mark.parametrize(
    ("stored", "changed", "waiting_for", "message"),
    [
        pytest.param(
            [database("db", "abc")],
            database("db", "abc", version=2),
            "budget",
            "Waiting for its budget, which the host rollout is using on a.",
            id="its own budget",
        ),
        pytest.param(
            [database("db", "a")],
            database("db", "a", version=2),
            "budget",
            "Waiting for its budget, which the host rollout is using on a.",
            id="its only instance",
        ),
        pytest.param(
            [
                database("meta", "ab"),
                database("db", "bc"),
                {"kind": "Budget", "name": "storage", "services": ["meta", "db"]},
            ],
            database("db", "bc", version=2),
            "budget",
            "It is used by meta (meta-1 on a).",
            id="a shared budget",
        ),
        pytest.param(
            [database("db", "a")],
            service(count=1, needs=["db"]),
            "needs",
            "Waiting for db, which has no available instance.",
            id="a service that it needs",
        ),
    ],
)
@pytest.mark.parametrize("returns", [True, False])
def test_a_deploy_waits_for_a_turn_and_is_blocked_only_if_the_host_stays_away(
    berth, patching, stored, changed, waiting_for, message, returns
):
    patching.join(*"abc")
    berth.deploy(*stored)
    patching.answers["a"] = RUNNING
    patching.start(hosts=["a"], yes=True, step_timeout=60)

    berth.deploy(changed)

    rollout = berth.rollout(changed["name"])
    assert (rollout.current.outcome, rollout.waiting_for) == ("running", waiting_for)
    assert message in rollout.message
    berth.agents["a"].silent = not returns
    patching.release()
    for _ in range(1 if returns else 7):
        berth.wait(20)
    assert berth.rollout(changed["name"]).state == ("succeeded" if returns else "blocked")


def test_it_waits_for_a_running_job_however_long_that_takes(berth, patching):
    patching.join("a", "b", features=[*ABLE, "jobs"])
    berth.agents["a"].release = {"state": "running"}
    berth.deploy(jobs.job(placement={"hosts": ["a"]}))
    run = jobs.start(berth)

    plan = patching.start(step_timeout="5s")
    berth.wait(60)

    assert plan["warnings"] == ["It waits for the running tasks of backup on a, and ends none."]
    assert (patching.given(), patching.rollout.state) == (["b"], "progressing")
    assert "tasks of backup" in patching.rollout.turns.get(name="a").note
    jobs.finish(berth, "a")
    assert (patching.rollout.state, jobs.reread(run).state) == ("succeeded", "succeeded")


def test_a_host_stays_draining_until_what_has_moved_has_exited(berth, patching):
    patching.join("a", "b")
    berth.deploy(service(count=2, rollout=NEVER_DOWN))
    states = set()

    def watch():
        exiting = berth.instances().filter(goal="remove")
        states.update(exiting.values_list("host__state", flat=True))

    patching.begin()
    berth.settle(watch)

    assert (patching.rollout.state, states) == ("succeeded", {"draining"})


def test_a_canary_that_cannot_take_part_is_refused(berth, patching):
    patching.join("a")
    patching.join("b", features=[])

    with pytest.raises(Invalid, match="b cannot be the canary"):
        patching.begin(canary="b", yes=True)


def test_a_freeze_of_a_project_that_runs_elsewhere_is_no_warning(berth, patching):
    patching.join("a", "b")
    berth.deploy(service(count=1, placement={"hosts": ["b"]}))
    berth.apply(FREEZE | {"projects": ["default"]})

    assert patching.begin(hosts=["a"])["warnings"] == []


def test_a_database_that_is_scaled_to_zero_during_a_turn_does_not_start_again(berth, patching):
    patching.join(*"abc")
    berth.deploy(database("db", "abc"))
    patching.answers["a"] = RUNNING
    patching.start(hosts=["a"])
    berth.deploy(database("db", "abc") | {"count": 0})

    patching.release()

    assert (berth.hosts("db"), patching.rollout.state) == ([], "succeeded")
    assert not models.Event.objects.filter(message__contains="started db-1")


def test_a_host_waits_for_the_eviction_that_lets_its_instance_move(berth, patching):
    patching.join(*"abc", capacity={"cpu": 1_000})
    berth.deploy(
        {"kind": "Project", "name": "default", "max_priority": 9},
        service(count=1, priority=9, resources={"cpu": 1}, rollout=NEVER_DOWN),
        service("batch", count=2, resources={"cpu": 1}),
    )
    available = []

    patching.begin(hosts=berth.hosts("web"))
    for _ in range(3):  # the victim has not exited yet
        berth.schedule()
    berth.settle(lambda: available.append(ready(berth, "web")))

    assert (patching.rollout.state, min(available)) == ("succeeded", 1)
