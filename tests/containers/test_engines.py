"""Which engine is used, and containers that outlive it or their agent."""

import os

import pytest

from placement.agent.runtimes.containers.engine import choose_engine
from placement.agent.system.files import read_json
from tests.agent.harness import AGENT, eventually, is_alive, revision
from tests.containers.helpers import PATIENCE, WEB, get, stop
from tests.upgrade.released import unpack_release

pytestmark = pytest.mark.usefixtures("engines")


@pytest.mark.parametrize("podman_has_images", [False, True])
def test_docker_is_chosen_unless_podman_is_in_use(
    engines, site, tmp_path, monkeypatch, podman_has_images
):
    engines.podman("rmi", "--all", "--force")
    if podman_has_images:
        engines.podman("pull", site)
    monkeypatch.setenv("PATH", engines.docker.env["PATH"])

    assert choose_engine(tmp_path / "engine.json").is_podman == podman_has_images


def test_a_container_outlives_its_client_its_daemon_and_its_agent(
    server, engines, engine, agent, site
):
    server.run(revision(image=site, **WEB))
    port, pid = server.seen(state="ready")["port"], engine.container()["State"]["Pid"]

    if engine.name == "docker":
        engines.restart_docker()
    else:
        os.kill(read_status(agent)["trace"]["pid"], 9)
    agent.restart()

    def is_logged():
        with open(f"/proc/{pid}/fd/1", "w") as output:
            output.write("still here\n")
        return "still here" in (agent.home() / "log").read_text()

    eventually(is_logged, PATIENCE)
    assert get(port) == "hello"
    assert "failures" not in server.seen(state="ready")
    assert engine.container()["State"]["Pid"] == pid


def read_status(agent):
    return read_json(agent.home() / "status.json")


def test_a_container_of_the_released_agent_is_adopted(
    server, engines, engine, start_agent, site, tmp_path
):
    stored = {"user": "project", "publish": "all", "image_health": "ignore", "stateful": True}
    command = ["httpd", "-f", "-p", "8080", "-h", "${BERTH_FILES}"]
    run = {"command": command, "files": {"index.html": "old"}, **WEB, "container_port": 8080}
    agent = start_agent(engine, program=[unpack_release(tmp_path / "released"), "agent"])
    server.run(revision(image=site, **stored, **run))
    port, pid = server.seen(state="ready")["port"], engine.container()["State"]["Pid"]

    agent.program = AGENT
    agent.popen["env"] |= (engines.podman if engine.name == "docker" else engines.docker).env
    agent.restart()

    assert (get(port), is_alive(pid)) == ("old", True)
    os.kill(pid, 9)
    server.seen(state="ready", failures=1)
    assert get(port, "127.0.0.1") == "old"
    stop(server)
    assert engines.docker.containers() == engines.podman.containers() == []
