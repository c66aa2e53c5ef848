"""A start keeps the address that it began with, for as long as the machine has it."""

import contextlib
import json
import os
import socket
import subprocess

import pytest

from placement.agent.system.files import read_json
from placement.agent.system.ports import is_held_at
from tests.agent.harness import Server, website
from tests.containers.engines import ADDRESS, own_network
from tests.ports import free_port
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


def test_another_program_at_the_new_address_does_not_pass_for_it(server, make_agent):
    agent = make_agent()
    agent.start(*agent.joining(), "--address", "127.0.0.2")
    server.run(website(command=ON_OWN_ADDRESS, health=OFTEN))
    port = server.seen(state="ready")["port"]
    agent.kill()

    with socket.create_server(("127.0.0.3", port)):
        agent.start("--address", "127.0.0.3")
        (told,) = first_report_from(server, "127.0.0.3")["instances"]

    assert (told["state"], told.get("former_address")) == ("ready", "127.0.0.2")


@pytest.mark.parametrize(
    ("bound", "visible", "held"),
    [
        pytest.param(["127.0.0.2", "127.0.0.3"], True, True, id="its own socket at each address"),
        pytest.param(["127.0.0.2", "127.0.0.3"], False, False, id="an unknown socket at each"),
        pytest.param(["0.0.0.0"], False, True, id="an engine's socket for every address"),
    ],
)
def test_whose_the_port_is_at_the_new_address(bound, visible, held):
    port, pids = free_port(), [os.getpid()] if visible else []
    with contextlib.ExitStack() as sockets:
        for address in bound:
            sockets.enter_context(socket.create_server((address, port)))

        assert is_held_at("127.0.0.3", port, pids, ["127.0.0.2"]) == held


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs a network namespace")
def test_another_program_passes_no_check_once_the_machine_loses_the_address(make_agent):
    ip, new = need("ip"), "192.0.2.2"
    with own_network(), contextlib.closing(Server()) as server:
        subprocess.run([ip, "address", "add", f"{new}/32", "dev", "lo"], check=True)
        agent = make_agent(server=server)
        agent.start(*agent.joining(), "--address", ADDRESS)
        server.run(website(command=ON_OWN_ADDRESS, health={"tcp": True, "interval": 0.05}))
        port = server.seen(state="ready")["port"]
        agent.kill()
        with socket.create_server((new, port), backlog=1024):
            agent.start("--address", new)
            server.seen(state="ready", former_address=ADDRESS)

            subprocess.run([ip, "address", "del", f"{ADDRESS}/32", "dev", "lo"], check=True)

            server.seen(state="ready", where=lambda each: each["port"] != port)


@pytest.mark.parametrize("address", ["127.0.0.35:80", "127.0.0.999", "two words"])
def test_an_impossible_address_is_refused_before_joining(server, make_agent, address):
    agent = make_agent()

    ended = agent.call(*agent.joining(), "--address", address)

    assert ended.returncode
    assert f'--address: "{address}"' in ended.stderr
    assert not server.requests


def test_an_upgraded_agent_goes_on_with_the_impossible_address_that_it_had(server, make_agent):
    agent, address = make_agent().start(), "127.0.1"
    first_report_from(server, "127.0.0.1")
    agent.kill()
    identity = agent.data / "host.json"
    identity.write_text(json.dumps(read_json(identity) | {"address": address}))

    agent.start("--address", address)

    assert first_report_from(server, address)
