"""The columns of `berth get instances`."""

from placement.access.actors import BERTH
from placement.operations.instances import restart_instance
from tests.harness import service


def test_the_state_shows_a_restart_that_waits(cli, berth):
    berth.join("a")
    berth.deploy(service(count=2))

    restart_instance(actor=BERTH, project="default", name="web-2")

    rows = cli("get instances").out.splitlines()
    assert [row.split()[0] for row in rows if "ready,to-restart" in row] == ["web-2"]
