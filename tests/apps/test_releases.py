"""The services of an app change in order, and go back together."""

from itertools import groupby, pairwise

import pytest

from placement import models
from placement.access.actors import BERTH
from placement.engine.state.values import Key
from placement.errors import Conflict
from placement.operations import app_releases, documents, restoring, rollouts, scaling
from placement.scheduler import pruning
from placement.spec.errors import Invalid
from placement.spec.fields import Ref
from tests.apps.shop import (
    CANARY,
    MIGRATES,
    db,
    deployed,
    history,
    release,
    running,
    standings,
    web,
    worker,
)
from tests.harness import WEB, service

OLD = {"db": "1", "web": "1", "worker": "1"}


def changed_in_turn(seen):
    """The services whose processes changed, in order."""
    names = [
        name
        for before, after in pairwise(seen)
        for name in sorted(before | after)
        if before.get(name) != after.get(name)
    ]
    return [name for name, _ in groupby(names)]


def fail_migrations(berth, state="failed"):
    for agent in berth.agents.values():
        agent.release = {"state": state, "exit": 3, "output": "no such column"}


def steer(action, **given):
    return getattr(app_releases, action)(actor=BERTH, release_id=release().id, **given)


def test_a_first_deploy_goes_in_the_order_of_needs(berth):
    berth.join("a", "b")
    applied = berth.apply(worker(), web(run=MIGRATES), db())

    assert changed_in_turn(history(berth)) == ["db", "web", "worker"]
    assert (release().state, applied.releases) == ("succeeded", [release().id])


def test_the_order_holds_through_a_service_that_does_not_change(berth):
    deployed(berth)
    berth.apply(db(2), worker(2))

    assert changed_in_turn(history(berth)) == ["db", "worker"]


def test_a_release_command_waits_for_what_its_service_needs(berth):
    berth.join("a")
    berth.deploy(db("hang"), web(run=MIGRATES))

    assert not berth.agents["a"].releases_run
    assert berth.rollout().waiting_for == "needs"


def test_a_failed_migration_changes_no_instance(berth):
    deployed(berth)
    fail_migrations(berth)
    berth.apply(web(2, run=MIGRATES), worker(2, count=2))

    assert history(berth) == [OLD]
    assert (release().state, standings()) == ("rolled_back", {"web": "back", "worker": "back"})
    assert "no such column" in release().cause
    assert berth.service("worker").run["env"] == {"VERSION": "1"}


def test_a_failure_takes_the_stateless_services_back_in_reverse_order(berth):
    deployed(berth)
    berth.deploy(mail := service("mail", app="shop", count=1, needs=["worker"]))
    crashing = mail | {"run": mail["run"] | {"env": {"VERSION": "crash"}}}
    berth.apply(db(2), web(2, run=MIGRATES, count=3), worker(2), crashing)

    assert changed_in_turn(history(berth)) == ["db", "web", "worker", "mail", "worker", "web"]
    assert running(berth) == OLD | {"db": "2", "mail": "1"}
    assert standings() == {"db": "stays", "web": "back", "worker": "back", "mail": "back"}
    assert "release command" in release().members.get(name="web").note
    assert (release().outcome, berth.service().count) == ("rolled_back", 2)


def test_a_failed_first_deploy_starts_nothing_after_it_until_it_is_applied_again(berth):
    berth.join("a")
    fail_migrations(berth)
    berth.deploy(*(stack := (db(), web(run=MIGRATES), worker())))
    berth.wait(600)

    assert running(berth) == {"db": "1"}
    assert standings() == {"db": "stays", "web": "failed", "worker": "failed"}
    assert release().state == "failed"

    fail_migrations(berth, "succeeded")
    berth.apply(*stack)

    assert changed_in_turn(history(berth)) == ["web", "worker"]
    assert release().state == "succeeded"


def test_one_approval_covers_every_member(berth):
    deployed(berth)
    twice = {"steps": [{"to": 1, "approve": True}, {"to": 2, "approve": True}]}
    berth.deploy(web(2, rollout=CANARY), worker(2, rollout=twice, count=3))
    assert (release().outcome, running(berth)) == ("approval", OLD | {"web": "1+2"})

    steer("approve")
    steer("approve")
    berth.settle()
    assert (release().outcome, berth.revisions("worker")) == ("approval", [1, 2, 2])
    assert models.Event.objects.filter(type="rollout.waiting", name="worker").count() == 1

    steer("approve", approval=1)  # a page that is out of date
    berth.settle()
    assert release().outcome == "approval"
    steer("approve", approval=2)
    berth.settle()
    assert release().state == "succeeded"


@pytest.mark.parametrize(
    "abort",
    [
        pytest.param(lambda: steer("abort"), id="the release"),
        pytest.param(lambda: rollouts.abort(actor=BERTH, key=Key("default", "worker")), id="last"),
        pytest.param(lambda: rollouts.undo(actor=BERTH, key=WEB), id="a finished member"),
    ],
)
def test_an_abort_takes_all_members_back(berth, abort):
    deployed(berth)
    berth.deploy(web(2), worker(2, rollout=CANARY))
    abort()
    berth.settle()

    assert (release().state, running(berth)) == ("rolled_back", OLD)


def test_a_member_that_pauses_on_failure_holds_the_release(berth):
    deployed(berth)
    berth.deploy(web("crash", rollout={"on_failure": "pause"}), worker(2))
    assert (release().state, release().outcome) == ("paused", "failed")

    steer("abort")
    berth.settle()
    assert running(berth) == OLD


def test_undo_takes_back_the_code_of_the_latest_release_only(berth):
    deployed(berth)
    with pytest.raises(Conflict, match="first deploys"):
        steer("undo")
    berth.deploy(web(2))
    earlier = release()
    berth.deploy(web(3, count=3), worker(3))
    with pytest.raises(Conflict, match="latest"):
        app_releases.undo(actor=BERTH, release_id=earlier.id)
    with pytest.raises(Conflict, match="Use undo"):
        steer("abort")

    steer("undo")
    steer("undo")

    assert changed_in_turn(history(berth)) == ["worker", "web"]
    assert (running(berth), berth.service().count) == (OLD | {"web": "2"}, 3)


@pytest.mark.parametrize(
    "second",
    [
        pytest.param([worker("crash")], id="only the failing one"),
        pytest.param([web(3), worker("crash")], id="both"),
        pytest.param([web("crash"), worker(3)], id="the finished one fails"),
    ],
)
def test_a_second_apply_takes_over_an_unfinished_release(berth, second):
    deployed(berth)
    berth.deploy(web(2), worker(2, rollout=CANARY))
    first = release()
    berth.deploy(*second)

    first.refresh_from_db()
    assert (first.state, release().state, running(berth)) == ("superseded", "rolled_back", OLD)


@pytest.mark.parametrize(
    ("second", "ends_with"),
    [
        pytest.param([web(2), worker(3)], "2", id="web is applied again"),
        pytest.param([worker(3)], "1", id="web is not"),
    ],
)
def test_an_apply_during_a_rollback_keeps_only_what_it_names(berth, second, ends_with):
    deployed(berth)
    berth.deploy(web(2), worker(2, rollout=CANARY))
    steer("abort")
    berth.schedule()
    berth.deploy(*second)

    assert running(berth) == OLD | {"web": ends_with, "worker": "3"}
    assert not models.AppRelease.objects.filter(ended_at=None).exists()


def test_a_freeze_holds_a_release_but_not_its_rollback(berth):
    deployed(berth)
    berth.deploy(web(2, rollout=CANARY), worker(2))
    rollouts.override_freeze(actor=BERTH, key=WEB, reason="urgent")
    berth.deploy({"kind": "Freeze", "name": "sale", "end": "2090-01-01T00:00:00Z"})
    steer("approve")
    berth.settle()
    assert (release().waiting_for, running(berth)) == ("freeze", OLD | {"web": "2"})

    steer("abort")
    berth.settle()
    assert (release().state, running(berth)) == ("rolled_back", OLD)


@pytest.mark.parametrize(("version", "state"), [(2, "succeeded"), ("crash", "rolled_back")])
def test_a_member_with_a_count_of_0_holds_nothing_up(berth, version, state):
    deployed(berth)
    scaling.scale(actor=BERTH, key=WEB, count=0)
    berth.deploy(web(2, count=0), worker(version))

    assert release().state == state
    assert berth.service().revision == (2 if version == 2 else 1)


def test_a_deleted_member_leaves_the_release(berth):
    deployed(berth)
    berth.deploy(web(2), worker(2, rollout=CANARY))
    with pytest.raises(Invalid, match="Is needed by worker"):
        berth.apply(delete=[Ref("Service", *WEB)], yes=True)
    berth.deploy(delete=[Ref("Service", "default", "worker")], yes=True)

    assert (release().state, standings()) == ("succeeded", {"web": "done", "worker": "left"})


def test_an_edit_during_a_release_outlasts_its_rollback(berth):
    deployed(berth)
    berth.deploy(web(2, count=3), worker(2, rollout=CANARY))
    scaling.scale(actor=BERTH, key=WEB, count=5)
    steer("abort")
    berth.settle()

    assert berth.revisions() == [1] * 5


def test_old_code_comes_back_with_the_rotated_secret(berth):
    def keyed(build, version):
        return build(run={"env": {"VERSION": str(version), "KEY": {"secret": "key"}}})

    def secret(value):
        return {"kind": "Secret", "name": "key", "value": value}

    berth.join("a")
    berth.deploy(secret("old"), db(), keyed(web, 1), keyed(worker, 1))
    berth.deploy(secret("new"), keyed(web, 2), keyed(worker, "crash"))

    assert (release().state, running(berth)) == ("rolled_back", OLD)
    revisions = [revision for _, revision in berth.agents["a"].running.values()]
    assert {(r["number"], r["secrets"]["key"]) for r in revisions if r["secrets"]} == {(3, "new")}


def test_a_service_stays_while_one_that_needs_it_cannot_go_back(berth):
    deployed(berth)
    berth.deploy(web(2), worker(2))
    old = berth.service("worker").revisions.get(number=1)
    old.run["env"]["VERSION"] = "hang"  # the old code no longer starts
    old.save()
    steer("undo")
    berth.wait(3600)

    assert (release().state, standings()) == ("failed", {"web": "stays", "worker": "stuck"})


def test_a_release_goes_on_after_a_restore(berth):
    deployed(berth)
    berth.apply(web(2), worker(2))
    restoring.hold()
    berth.settle()
    assert running(berth) == OLD

    for agent in berth.agents.values():
        agent.told = None
    berth.settle()
    restoring.resume_scheduling(actor=BERTH)
    assert changed_in_turn(history(berth)) == ["web", "worker"]
    assert release().state == "succeeded"


def test_a_needed_service_that_is_down_blocks_the_rollout_until_it_is_back(berth):
    berth.join("a")
    berth.deploy(db("crash", app="data"))
    berth.wait(600)
    plan = documents.preview(actor=BERTH, documents=[web()])
    assert "It waits for db" in plan["services"][0]["warnings"][0]

    berth.deploy(web())
    assert (berth.rollout().waiting_for, "web" in running(berth)) == ("needs", False)
    assert "db, which has no available instance" in release().message

    berth.deploy(db(app="data"))
    assert release().state == "succeeded"


def test_across_apps_a_rollout_follows_only_its_own_apply(berth):
    deployed(berth)
    berth.deploy(web("crash"), worker(2, app="jobs"))
    assert running(berth) == OLD
    assert "It needs web, whose rollout failed" in berth.rollout("worker").cause

    berth.deploy(web(2, rollout=CANARY), worker(2, app=None))
    assert berth.rollout("worker").current.outcome == "approval"
    berth.deploy(worker(3, app=None))
    assert running(berth) == OLD | {"web": "1+2", "worker": "3"}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([db(needs=["worker"])], "db needs worker needs web needs db."),
        ([web(needs=["web"])], "web needs web."),
        ([web(needs=["dbb"])], 'There is no Service dbb. Did you mean "db"?'),
    ],
)
def test_needs_that_cannot_be_met_are_refused_by_name(berth, given, message):
    deployed(berth)
    with pytest.raises(Invalid) as refused:
        berth.apply(*given)

    assert str(refused.value).endswith(message)


def test_old_releases_are_forgotten(berth, monkeypatch):
    deployed(berth)
    for version in (2, 3):
        berth.deploy(web(version))
    monkeypatch.setattr(pruning, "KEPT", 2)
    pruning.prune()

    assert models.AppRelease.objects.count() == 2


def test_a_first_deploy_that_is_restarted_while_its_release_goes_back_is_not_started(berth):
    berth.join("a")
    berth.deploy(db())
    berth.deploy(db("hang"), web())
    berth.agents["a"].silent = True  # so that db is not back yet
    rollouts.abort(actor=BERTH, key=Key("default", "db"))
    berth.settle()

    rollouts.restart(actor=BERTH, key=WEB)
    berth.settle()

    assert (berth.rollout().kind, berth.rollout().state) == ("restart", "failed")
    assert berth.rollout().message.startswith("It was not started. Release")
