"""A plan lists the restarts of the services that use another's address, as they then happen."""

from collections import defaultdict
from itertools import count

import pytest

from placement import models
from placement.access.actors import BERTH
from placement.engine.state.values import Key
from placement.operations import documents, hosts, instances, rollout_previews, rollouts
from tests.agent_api.helpers import confirmed
from tests.apps.shop import CANARY, db, web
from tests.harness import host, service

DB = Key("default", "db")
FIXED = {"port": 5432}
RESTARTS = "It restarts, because the address of db changes."


def uses(name, version=1):
    return {"env": {"VERSION": str(version), "URL": f"${{{name}.address}}"}}


@pytest.fixture(autouse=True)
def agents(berth):
    """Like real ones, they pick another `auto` port for each start."""
    berth.join("a", "b")
    picked = defaultdict(count(20_000).__next__)

    def port_of(start, revision):
        return picked[start] if (port := revision["run"]["port"]) == "auto" else port

    for agent in berth.agents.values():
        agent.port_of = port_of


def running():
    return set(models.Instance.objects.values_list("name", "host__name", "revision"))


def carry_out(berth, plan, change):
    """Checks that every service ends as planned, and gives the warnings of all but db."""
    services = {each["name"]: each for each in plan["services"]}
    expected = {each for each in running() if each[0].rpartition("-")[0] not in services}
    expected |= {tuple(row.values()) for each in services.values() for row in each["instances"]}
    change()
    berth.settle()
    assert running() == expected
    return {name: each["warnings"] for name, each in services.items() if name != "db"}


def deploy(berth, *batch):
    plan = documents.preview(actor=BERTH, documents=batch)
    return carry_out(berth, plan, lambda: berth.apply(*batch, yes=True))


@pytest.mark.parametrize(
    ("earlier", "edited", "restarts"),
    [
        pytest.param([db()], db(2), True, id="auto, updated"),
        pytest.param([db()], db(resources={"cpu": 1}), False, id="auto, the same process"),
        pytest.param([db()], db(count=0), False, id="auto, stopped"),
        pytest.param([db(), db(count=0)], db(), True, id="auto, started again"),
        pytest.param([db()], db(2, resources={"cpu": 99}), False, id="auto, the update is blocked"),
        pytest.param([db()], db(run=FIXED), True, id="auto to fixed"),
        pytest.param([db(run=FIXED)], db(2, run=FIXED), False, id="fixed, updated"),
        pytest.param([db(run=FIXED)], db(run={"port": 6543}), True, id="another fixed port"),
        pytest.param(
            [db(run=FIXED), db(run=FIXED, count=0)], db(run=FIXED), False, id="fixed, started again"
        ),
        pytest.param(
            [db(run=FIXED), db(run={"port": 6543}, count=0)],
            db(run={"port": 6543}),
            True,
            id="started again on another fixed port",
        ),
    ],
)
def test_an_edit_of_the_needed_service(berth, earlier, edited, restarts):
    for each in earlier:
        berth.deploy(each, web(run=uses("db")))

    assert deploy(berth, edited) == ({"web": [RESTARTS]} if restarts else {})
    assert berth.revisions() == [2 if restarts else 1] * 2


@pytest.mark.parametrize("operation", [rollouts.restart, rollouts.undo])
def test_a_restart_or_an_undo(berth, operation):
    for version in (1, 2):
        berth.deploy(db(version), web(run=uses("db")))

    plan = rollout_previews.preview(operation, actor=BERTH, key=DB)

    assert carry_out(berth, plan, lambda: operation(actor=BERTH, key=DB)) == {"web": [RESTARTS]}


def test_a_restart_of_its_instance(berth):
    berth.deploy(db(), web(run=uses("db")))

    plan = rollout_previews.preview_instance_restart(actor=BERTH, key=DB, name="db-1")

    assert carry_out(
        berth, plan, lambda: instances.restart_instance(actor=BERTH, project="default", name="db-1")
    ) == {"web": [RESTARTS]}


@pytest.mark.parametrize("address", [None, "192.0.2.7"])
def test_the_end_of_a_stop_for_maintenance(berth, address):
    berth.deploy(db(placement={"hosts": ["a"]}), web(run=uses("db"), placement={"hosts": ["b"]}))
    confirmed(hosts.set_state, names=["a"], state="maintenance", stop=True)
    berth.settle()

    assert deploy(berth, host("a", state="active", address=address)) == {"web": [RESTARTS]}


@pytest.mark.parametrize("cause", ["drain", "placement edit"])
def test_nothing_restarts_since_a_stateful_instance_stays_on_its_host(berth, cause):
    berth.deploy(host("b", state="cordoned"), db())
    berth.deploy(host("b", state="active"), web(run=uses("db"), placement={"hosts": ["b"]}))
    before = running()

    if cause == "drain":
        others = deploy(berth, host("a", state="draining"))
    else:
        others = deploy(berth, db(placement={"hosts": ["b"]}))

    assert (others, running()) == ({}, before)


def test_a_user_that_restarts_on_another_port_restarts_its_own_users(berth):
    pool = service("pool", app="shop", count=1, stateful=True, needs=["db"], run=uses("db"))
    berth.deploy(db(), pool, web(needs=["pool"], run=uses("pool")))

    assert deploy(berth, db(2)) == {
        "pool": [RESTARTS],
        "web": ["It restarts, because the address of pool changes."],
    }


def test_a_service_that_only_needs_it_does_not_restart(berth):
    berth.deploy(db(), web())

    assert deploy(berth, db(2)) == {}


def test_a_first_deploy_has_no_restart(berth):
    assert deploy(berth, db(), web(run=uses("db"))) == {"web": []}


@pytest.mark.parametrize("together", [True, False], ids=["in the same apply", "at its canary"])
def test_a_user_with_a_rollout_of_its_own_is_warned_of(berth, together):
    berth.deploy(db(), web(run=uses("db")))
    update = web(run=uses("db", 2), rollout=CANARY)
    if not together:
        berth.deploy(update)

    plan = documents.preview(actor=BERTH, documents=[db(2), update] if together else [db(2)])

    (warning,) = next(each["warnings"] for each in plan["services"] if each["name"] == "web")
    assert warning.endswith("its rollout waits or ends, because the address of db changes.")
