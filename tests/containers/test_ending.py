"""How containers are checked and stopped, and how they fail or finish."""

import pytest

from placement.agent.runtimes.containers.runtime import refusal_in
from tests.agent.harness import eventually, revision
from tests.containers import images
from tests.containers.helpers import PATIENCE, WEB, stop

pytestmark = pytest.mark.usefixtures("engines")


def test_an_images_stop_signal_and_health_check_are_used(server, engine, agent):
    script = "trap 'echo got QUIT; exit' QUIT; trap '' TERM; sleep 1000 & wait"
    check = {"Test": ["CMD-SHELL", "sleep 777 > /dev/null 2>&1 & test -e /tmp/up"]}
    image = images.push("checked:1", Cmd=["sh", "-c", script], StopSignal="QUIT", Healthcheck=check)
    server.run(revision(image=image, stop={"timeout": "1h"}))
    server.seen(state="starting", where=lambda each: "health check" in each.get("message", ""))

    engine("exec", (found := engine.container())["Id"], "touch", "/tmp/up")
    server.seen(state="ready")

    commands = engine("exec", found["Id"], "sh", "-c", "cat /proc/[0-9]*/cmdline")
    assert "sleep\x00777" not in commands
    stop(server)
    assert "got QUIT" in next(agent.data.glob("finished/*/log")).read_text()


def test_tcp_needs_a_listener_and_a_wrappers_child_gets_the_signal(server, agent, site):
    child = "trap 'echo child got TERM; exit' TERM; httpd -p 127.0.0.1:80; sleep 1000 & wait"
    command = ["sh", "-c", f'sh -c "{child}"; echo wrapper ends']
    server.run(revision(image=site, command=command, **WEB | {"health": {"tcp": True}}))

    waiting = server.seen(where=lambda each: "health check" in each.get("message", ""))

    assert waiting["state"] == "starting"
    assert "nothing in the container listens on port 80, or only on loopback" in waiting["message"]
    stop(server)
    assert "child got TERM" in next(agent.data.glob("finished/*/log")).read_text()


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ({"command": ["sh", "-c", "exit 3"]}, "The container exited with status 3"),
        ({"command": ["absent"]}, "The container did not start"),
        ({"command": ["tail", "/dev/zero"], "limits": {"memory": "16Mi"}}, "ran out of memory"),
        ({"command": ["sh", "-c", "exit 3"], "limits": {"memory": "1Mi"}}, "with status 3"),
    ],
    ids=["exit", "no program", "memory", "less memory than Docker takes"],
)
def test_a_failure_names_its_cause(server, agent, site, run, message):
    server.run(revision(image=site, health={"command": ["false"]}, **run))

    assert message in server.failed()["message"]


def test_a_refusal_of_dockers_is_shown_without_its_usage_hint(server, engines, start_agent, site):
    start_agent(engines.docker)
    server.run(revision(image=site, user="4294967296"))

    assert "uids and gids must be in range" in server.failed()["message"]


@pytest.mark.parametrize(
    "after",
    [
        "",
        "See 'docker run --help'.\n",
        "\nRun 'docker run --help' for more information\n",
        'time="2027-01-01T00:00:00Z" level=error '
        'msg="error waiting for container: context canceled"\n',
    ],
)
def test_what_docker_prints_after_its_refusal_does_not_hide_it(after):
    assert refusal_in(f"Pulling.\ndocker: No such user.\n{after}") == "docker: No such user."


def test_a_paused_container_is_stopped(server, engine, agent, site):
    server.run(revision(image=site, stop={"timeout": "1s"}, **WEB))
    server.seen(state="ready")
    engine("pause", engine.container()["Id"])

    stop(server)

    assert engine.containers() == []


def test_a_release_command_runs_in_the_image(server, agent, engine, site):
    server.release(revision(image=site, release={"command": ["sh", "-c", "id -un; exit 4"]}))

    result = server.released("failed")

    assert result["exit"] == 4
    assert "app" in result["output"]
    assert engine.containers() == []


def test_a_job_s_container_ends_when_cancelled_and_at_its_timeout_without_its_agent(
    server, agent, engine, site
):
    def task(timeout):
        ordered = revision(image=site, release={"command": ["sleep", "999"], "timeout": timeout})
        ordered["run"]["release"]["is_job"], ordered["run"]["stop"]["timeout"] = True, 0
        return ordered

    def running():
        return engine("ps", "--quiet").split()

    server.release(task(600))
    eventually(running, PATIENCE)
    server.release(task(600), cancel=True)
    server.released("cancelled")
    assert engine.containers() == []
    eventually(lambda: agent.pids() == [])

    server.release(task(8), id="release-2")
    eventually(running, PATIENCE)
    agent.kill()
    eventually(lambda: not running(), PATIENCE)
