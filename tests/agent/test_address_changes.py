"""A start keeps the address that it began with, for as long as the machine has it."""

import contextlib
import json
import os
import subprocess

import pytest

from placement.agent.system.files import read_json
from tests.agent.harness import Server, website
from tests.containers.engines import ADDRESS, own_network
from tests.programs import need

OFTEN = {"http": "/", "interval": 0.05}
ON_OWN_ADDRESS = ["busybox", "httpd", "-f", "-p", "${BERTH_ADDRESS}:${PORT}"]


def drop(path, key):
    path.write_text(json.dumps({k: v for k, v in read_json(path).items() if k != key}))


def first_report_from(server, address):
    server.until(lambda report: report["address"] == address)
    return next(each for each in server.reports if each["address"] == address)


def test_it_outlasts_the_agent_and_the_process_but_not_the_start(server, make_agent):
    agent, site = make_agent(), website(command=ON_OWN_ADDRESS, health=OFTEN)
    agent.start(*agent.joining(), "--address", "127.0.0.2")
    server.run(site)
    server.seen(state="ready")
    agent.kill()
    drop(agent.home() / "status.json", "address")  # as an older agent left it
    drop(agent.data / "host.json", "address_was_given")  # so it finds the new one by itself

    agent.start()
    (told,) = first_report_from(server, "127.0.0.1")["instances"]
    assert (told["state"], told["former_address"]) == ("ready", "127.0.0.2")

    agent.restart()
    for pid in agent.pids():
        with contextlib.suppress(OSError), open(f"/proc/{pid}/cmdline") as words:
            if "httpd" in words.read():
                os.kill(pid, 9)
    server.seen(state="ready", former_address="127.0.0.2", where=lambda each: each.get("failures"))

    server.run(site)
    assert "former_address" not in server.seen(state="ready")


def test_a_program_that_listens_on_every_address_has_the_new_one_at_once(server, make_agent):
    agent = make_agent()
    agent.start(*agent.joining(), "--address", "127.0.0.2")
    server.run(website(command=[*ON_OWN_ADDRESS[:-1], "${PORT}"], health=OFTEN))
    server.seen(state="ready")
    agent.kill()

    agent.start("--address", "127.0.0.3")

    (told,) = first_report_from(server, "127.0.0.3")["instances"]
    assert (told["state"], "former_address" in told) == ("ready", False)


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs a network namespace")
def test_once_the_machine_loses_the_address_the_new_one_is_used(make_agent):
    ip, new = need("ip"), "192.0.2.2"
    with own_network(), contextlib.closing(Server()) as server:
        subprocess.run([ip, "address", "add", f"{new}/32", "dev", "lo"], check=True)
        agent = make_agent(server=server)
        agent.start(*agent.joining(), "--address", ADDRESS)
        server.run(website(command=ON_OWN_ADDRESS, health=OFTEN))
        server.seen(state="ready")
        agent.kill()
        agent.start("--address", new)
        server.seen(state="ready", former_address=ADDRESS)

        subprocess.run([ip, "address", "del", f"{ADDRESS}/32", "dev", "lo"], check=True)

        server.seen(
            state="ready", where=lambda each: "failures" in each and "former_address" not in each
        )
