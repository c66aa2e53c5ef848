"""The command line shows the trouble that the pages show."""

import pytest

from placement import clock
from placement.access.actors import BERTH
from placement.operations import rollouts
from tests.harness import WEB, service

USES_SECRET = {"env": {"VERSION": {"secret": "key"}}}


def secret(value):
    return {"kind": "Secret", "name": "key", "value": value}


@pytest.fixture(autouse=True)
def hosts(berth):
    berth.join("a")


def unplaced(berth):
    berth.deploy(service(count=10, placement={"max_per_host": 1}))


def old_secret(berth):
    berth.deploy(secret("leaked"), service(count=1, run=USES_SECRET))
    berth.apply(secret("fresh"))
    rollouts.abort(actor=BERTH, key=WEB)
    berth.settle()


@pytest.mark.parametrize(
    ("cause", "ready", "phase", "reason"),
    [
        (unplaced, "1/10", "unplaced", "1 of 10 instances placed"),
        (old_secret, "1/1", "old_secret", "It still uses an old value of key"),
    ],
)
def test_a_service_in_trouble_says_so(cli, berth, cause, ready, phase, reason):
    cause(berth)

    row = cli("get services").out.splitlines()[1]

    assert (row.split()[2], row.split()[5]) == (ready, phase)
    assert reason in row
    assert reason in cli("rollout status web").out


def test_the_status_names_a_silent_host(cli, berth):
    berth.deploy(service(count=1))
    berth.agents["a"].silent = True
    berth.wait(40)

    assert "1 instance down on 1 silent host (a)" in cli("rollout status web").out


def test_a_healthy_services_status_is_only_its_rollout(cli, berth):
    berth.deploy(service(count=1))

    assert cli("rollout status web").out == "web, revision 1: succeeded\n  1 updated.\n"


def test_a_secret_that_a_freeze_holds_passes_when_it_is_applied_again_with_a_reason(cli, berth):
    berth.deploy(secret("leaked"), service(count=1, run=USES_SECRET), service("other", count=1))
    end = clock.moment(berth.now + 86_400).isoformat()
    berth.apply({"kind": "Freeze", "name": "sale", "end": end})
    berth.deploy(secret("fresh"), service("other", version=2))

    cli.apply(secret("fresh"), options="--wait --override-freeze leaked")

    assert (berth.revisions(), berth.revisions("other")) == ([2], [1])


def test_applying_a_secret_again_waits_for_its_rollout(cli, berth):
    canary = {"steps": [{"to": 1, "approve": True}]}
    berth.deploy(secret("leaked"), service(count=2, run=USES_SECRET, rollout=canary))
    berth.deploy(secret("fresh"))

    assert "awaits approval" in cli.apply(secret("fresh"), status=4).err


def test_only_a_missing_role_is_met_with_advice_to_use_another_token(cli, berth, monkeypatch):
    monkeypatch.setenv("BERTH_TOKEN", berth.token("admin", expires="1h"))
    assert cli("token create --proxy", status=1).err.endswith("a token that never expires.\n")

    monkeypatch.setenv("BERTH_TOKEN", berth.token("viewer"))
    assert cli("token create --proxy", status=1).err.endswith("Use a token that has it.\n")
