"""Addresses and secrets are filled into `env` and `files`, in the orders."""

from importlib import import_module

import pytest
from django.apps import apps

from placement import models
from placement.access.actors import BERTH
from placement.agent.runtimes.workspace import HostContext, Workspace
from placement.agent_api import ordered_revisions
from placement.agent_api.assignments import orders_for
from placement.operations import rollouts
from placement.operations.documents import preview
from placement.spec.errors import Invalid
from placement.spec.fields import Ref
from tests.apps.shop import CANARY, db, release, running, web, worker
from tests.harness import WEB, host, service

URL = "postgres://shop:${secret:db}@${db.address}/shop"


def secret(value="hunter2hunter2"):
    return {"kind": "Secret", "name": "db", "value": value}


def user(version=1, text=URL, run=(), **fields):
    return web(run={"env": {"VERSION": str(version), "URL": text}, **dict(run)}, **fields)


@pytest.fixture
def started(berth):
    """Gives the URL that each of web's processes was started with."""
    berth.join("a")
    agent, first = berth.agents["a"], {}
    obey = agent.obey

    def remember(orders):
        told = obey(orders)
        for start, revision in agent.running.values():
            first.setdefault(start, revision["run"]["env"].get("URL"))
        return told

    agent.obey = remember
    return lambda: [first[start] for name, (start, _) in agent.running.items() if "web" in name]


def workspace(berth, tmp_path):
    """What the real agent makes of web's orders."""
    (orders,) = orders_for([berth.agents["a"].id]).values()
    revision = next(each for each in orders["revisions"].values() if each["service"] == "web")
    space = Workspace(HostContext(None, None, "a", "127.0.0.1", []), tmp_path, revision, 1, "web-1")
    space.port = 8000
    return space


def at(address):
    return [f"postgres://shop:hunter2hunter2@{address}:20000/shop"] * 2


def test_a_first_deploy_gets_the_address_and_the_secret(berth, started):
    berth.deploy(secret(), db(), user())

    assert started() == at("127.0.0.1")
    assert (release().state, berth.service().revision) == ("succeeded", 1)
    with pytest.raises(Invalid, match="Is used by Service web"):
        berth.apply(delete=[Ref("Secret", "default", "db")])


def test_a_new_value_of_the_secret_is_rolled_out(berth, started):
    berth.deploy(secret("old"), db(), user())
    berth.deploy(secret())

    assert started() == at("127.0.0.1")


@pytest.mark.parametrize("how", ["written", "reported"])
def test_users_roll_within_their_budget_when_the_address_moves(berth, started, how):
    berth.deploy(secret(), db(), user(rollout=CANARY))
    berth.deploy({"kind": "Freeze", "name": "sale", "end": "2090-01-01T00:00:00Z"})
    if how == "written":
        berth.apply(host("a", address="fd00::7"))
    else:
        berth.agents["a"].about = {"address": "fd00::7"}
    ready = []
    berth.settle(lambda: ready.append(berth.instances().listed().count()))

    assert (started(), min(ready)) == (at("[fd00::7]"), 2)
    assert models.Rollout.objects.filter(kind="restart").count() == 1


def planned(*documents):
    return {each["name"]: each for each in preview(actor=BERTH, documents=documents)["services"]}


@pytest.mark.parametrize(
    ("before", "after", "text", "restarts"),
    [
        pytest.param(None, "192.0.2.7", URL, True, id="given"),
        pytest.param("192.0.2.7", "192.0.2.8", URL, True, id="edited"),
        pytest.param("192.0.2.7", None, URL, True, id="emptied"),
        pytest.param(None, "127.0.0.1", URL, False, id="given as the agent reports it"),
        pytest.param("127.0.0.1", None, URL, False, id="emptied, and the agent reports the same"),
        pytest.param(None, "192.0.2.7", "none", False, id="needed, but its address is not used"),
    ],
)
def test_a_plan_has_the_restarts_that_a_hosts_address_causes(berth, before, after, text, restarts):
    berth.join("a")
    berth.deploy(host("a", address=before), secret(), db(), user(text=text, rollout=CANARY))

    busy = {name: p for name, p in planned(host("a", address=after)).items() if p["steps"]}
    berth.deploy(host("a", address=after))

    assert berth.revisions() == [2 if restarts else 1] * 2
    assert list(busy) == (["web"] if restarts else [])
    if restarts:
        assert busy["web"]["warnings"] == ["It restarts, because the address of db changes."]
        ending = [(each["name"], each["revision"]) for each in busy["web"]["instances"]]
        assert sorted(ending) == sorted(berth.instances().values_list("name", "revision"))


def test_a_plan_names_a_service_that_restarts_while_its_canary_waits(berth, started):
    berth.deploy(secret(), db(), user())
    berth.deploy(user(2, rollout=CANARY))

    (warning,) = planned(host("a", address="192.0.2.7"))["web"]["warnings"]

    assert warning.endswith("its rollout waits or ends, because the address of db changes.")


def test_old_code_comes_back_with_the_current_address(berth, started):
    berth.deploy(secret(), db(), user())
    berth.deploy(user(2))
    berth.deploy(host("a", address="192.0.2.7"))
    rollouts.undo(actor=BERTH, key=WEB, to=1)
    berth.settle()

    assert started() == at("192.0.2.7")


@pytest.mark.parametrize("action", [rollouts.promote, rollouts.abort])
def test_a_move_reaches_every_process_while_a_canary_waits(berth, started, action):
    berth.deploy(secret(), db(), user())
    berth.deploy(user(2, rollout=CANARY))
    berth.apply(host("a", address="192.0.2.7"))
    ready = []
    berth.settle(lambda: ready.append(berth.instances().listed().count()))
    assert (berth.revisions(), started(), min(ready)) == ([1, 2], at("192.0.2.7"), 2)

    action(actor=BERTH, key=WEB)
    berth.settle()

    assert started() == at("192.0.2.7")


def test_a_canary_that_takes_over_from_the_restart_does_not_delay_it(berth, started):
    berth.deploy(secret(), db(), user())
    berth.apply(host("a", address="192.0.2.7"))
    berth.schedule()
    assert berth.rollout().kind == "restart"

    berth.deploy(user(2, rollout=CANARY))

    assert (berth.rollout().waiting_for, started()) == ("approval", at("192.0.2.7"))


def test_a_release_that_goes_back_does_not_cancel_the_restart(berth, started):
    berth.deploy(secret(), db(), worker(needs=[], count=6), user(needs=["db", "worker"]))
    berth.deploy(worker(2, needs=[], count=6), user(2, needs=["db", "worker"], rollout=CANARY))
    berth.deploy(host("a", address="192.0.2.7"))
    rollouts.abort(actor=BERTH, key=WEB)
    berth.settle()

    assert (running(berth)["web"], started()) == ("1", at("192.0.2.7"))


def test_it_waits_for_a_service_that_has_never_had_an_address(berth, started):
    berth.deploy(secret(), db(count=0), user())
    assert (release().state, started()) == ("blocked", [])

    berth.deploy(db(count=1))
    assert (release().state, started()) == ("succeeded", at("127.0.0.1"))


@pytest.mark.parametrize(
    ("text", "value", "filled"),
    [
        ("${db.host}:${db.port}", "", "127.0.0.1:20000"),
        ("${PORT} ${secret:db}", "hunter2", "8000 hunter2"),
        ("a ${secret:db}", "${PORT}${db.host}${secret:db}", "a ${PORT}${db.host}${secret:db}"),
        ("$${secret:db} ${server.port}", "", "${secret:db} ${server.port}"),
    ],
)
def test_what_an_agent_makes_of_a_value(berth, tmp_path, text, value, filled):
    berth.join("a")
    berth.deploy(secret(value), db(), user(text=text))

    assert workspace(berth, tmp_path).environment()["URL"] == filled


def test_an_agent_masks_the_secret_and_keeps_its_file_private(berth, tmp_path):
    berth.join("a")
    berth.deploy(secret(), db(), user(run={"files": {"pgpass": "${db.host}:${secret:db}\n"}}))
    space = workspace(berth, tmp_path)

    assert space.masker.text(b"to " + space.environment()["URL"].encode()) == (
        "to postgres://shop:**************@127.0.0.1:20000/shop"
    )
    name = space.run["files"]["pgpass"]["secret"]
    assert space.revision["secrets"][name] == "127.0.0.1:hunter2hunter2\n"


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ([db(stateful=False)], "Its address is used by web, so it must be stateful."),
        ([db(count=2)], "so it must have a count of 1."),
        ([user(needs=[], app=None)], "To fill in ${db.address}, add db to needs."),
        ([user(text="${db.addresses}")], "so only files can hold it."),
        ([user(text="${secret:dbb}")], "run.env.URL: There is no Secret dbb."),
        ([user(text="${secret:db}" * 101)], "more than 100 places"),
        ([user(run={"files": {"go": "#!/bin/sh\nA=${secret:db}"}})], "A shell would run"),
        ([secret("x" * 50_000), user(text="${secret:db}" * 100)], "together are larger"),
        ([user(run={"command": ["app", "${db.host}"]})], "only in env and files"),
        (
            [service("api", count=1), user(text="${api.host}", needs=["api"])],
            "api must be stateful",
        ),
    ],
)
def test_what_cannot_be_filled_in_is_refused(berth, documents, message):
    berth.apply(secret(), db(), user())
    with pytest.raises(Invalid) as refused:
        berth.apply(*documents, yes=True)

    assert message in str(refused.value)


@pytest.mark.parametrize(
    ("text", "warnings"),
    [
        (
            "${db.adress}",
            ['${db.adress} is not filled in, so it stays as it is. Did you mean "address"?'],
        ),
        ("${db.address} ${server.adress}", []),
    ],
)
def test_a_misspelt_address_gets_a_warning(berth, text, warnings):
    planned = preview(actor=BERTH, documents=[db(), user(text=text)])

    found = [each for change in planned["changes"] for each in change.get("warnings", ())]
    assert [each["message"] for each in found] == warnings


def test_text_that_was_stored_before_keeps_its_meaning(berth, tmp_path):
    text = "${secret:db} $${secret:db} ${db.host}"
    berth.join("a")
    berth.deploy(secret(), db(app=None), user(text="", app=None, needs=[]))
    for model in (models.Service, models.Revision):
        for row in model.objects.filter(run__env__has_key="URL"):
            row.run["env"]["URL"] = text
            row.save()
    import_module("placement.migrations.0010_releases").escape_placeholders(apps, None)
    ordered_revisions._known = ordered_revisions.Known()  # a server starts after its migrations

    assert workspace(berth, tmp_path).environment()["URL"] == text
    assert berth.service().document().run.secrets == []
