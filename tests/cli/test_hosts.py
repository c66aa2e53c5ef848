"""The commands that decide about hosts."""

from placement.models import Host
from placement.operations import restoring
from tests.agent_api.helpers import claim_from_a_copy
from tests.agent_api.test_agents import join
from tests.harness import service


def test_labels_beyond_a_token_are_approved(berth, cli):
    token = cli("token create --role join --label zone=* --label env=lab").out.strip()
    join(token, labels={"zone": "a", "ssd": ""})
    assert Host.objects.get().labels == {"zone": "a", "env": "lab"}

    assert "a: approved." in cli("host approve a").out

    assert Host.objects.get().labels == {"zone": "a", "env": "lab", "ssd": ""}


def test_an_outage_is_foreseen_and_ended(berth, cli):
    berth.join(*"abc", zone="x")
    berth.join("d")
    berth.deploy(service(count=4))
    assert "3 of 4 hosts would be silent" in cli("what-if lose -l zone=x").out
    for name in "abc":
        berth.agents[name].silent = True
    berth.wait(31)

    assert "gives up 3 running instances" in cli("host declare-lost -l zone=x", status=3).out
    cli("host declare-lost -l zone=x --yes --wait")

    assert berth.hosts() == [*"dddd"]


def test_a_host_is_handed_over(berth, cli):
    berth.join("a")
    claim_from_a_copy(berth, "a")

    assert "a: handed over." in cli("host hand-over a").out

    assert Host.objects.get().agent.seat == "copy"


def test_scheduling_lists_the_hosts_whose_address_differs_from_the_backup(cli, berth):
    berth.join("a", "same", "back")
    restoring.hold()
    for address in ("192.0.2.6", "192.0.2.7"):
        berth.agents["a"].about = berth.agents["back"].about = {"address": address}
        berth.exchange()
    berth.agents["back"].about = {"address": "127.0.0.1"}
    berth.exchange()

    assert cli("scheduling").out.splitlines()[1:] == [
        "HOST  HEARD  UNKNOWN  MISSING  ADDRESS",
        "a     yes    -        -        192.0.2.7 (was 127.0.0.1)",
    ]
    (difference,) = cli("scheduling --json").json["differences"]
    assert difference["address"] == {"backup": "127.0.0.1", "reported": "192.0.2.7"}
