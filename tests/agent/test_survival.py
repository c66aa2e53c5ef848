"""Instances outlive the agent, the server, a reboot and a full disk."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from tests.agent.harness import Server, eventually, get, is_alive, revision, shell, website
from tests.programs import need

COUNTED = "echo $$ >> $BERTH_DATA/runs; exec sleep 99"


def runs(agent):
    return (agent.data / "data/shop/web-1/runs").read_text().split()


def reboot(agent):
    agent.kill()
    for pid in agent.pids():
        os.kill(pid, signal.SIGKILL)
    for path in agent.data.glob("starts/*/status.json"):
        status = json.JSONDecoder().raw_decode(path.read_text())[0]
        path.write_text(json.dumps({**status, "boot": "the one before"}))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_restarted_agent_adopts_its_instances(server, agent, number):
    server.run(website(health=None))
    port, pids = server.seen(state="ready")["port"], agent.pids()
    reports = len(server.reports)

    agent.process.send_signal(number)
    assert agent.process.wait(5) == (-9 if number == signal.SIGKILL else 0)
    assert get(port) == "hello"
    agent.restart()

    assert agent.pids() == pids
    assert server.reports[reports]["instances"] == server.reports[reports - 1]["instances"]
    os.kill(pids[0], signal.SIGKILL)
    assert server.seen(state="ready", failures=1)["port"] == port


CRASH = """
import os, sys
from placement.agent import main
from placement.agent.runtimes import workspace
from placement.agent.supervision import supervisor
from placement.agent.system import processes
real = {0}
def crash(*arguments, **options):
    if real(*arguments, **options) == 0:
        import time; time.sleep(0.4)  # the forked child, slower than the next agent
        return 0
    os._exit(9)
{0} = crash
main.main(sys.argv[1:])
"""


@pytest.mark.parametrize(
    "after",
    [
        "supervisor.Supervisor._record",
        "workspace.Workspace._write_files",
        "supervisor.Supervisor._save",
        "processes.os.fork",
        "processes.Launcher.spawn",
    ],
)
def test_a_crash_at_any_point_of_a_start_leaves_one_copy(server, make_agent, after):
    agent = make_agent()
    sound, agent.program = agent.program, [sys.executable, "-c"]
    agent.program.append(CRASH.format(after))
    server.run(shell(COUNTED, stateful=True))
    assert agent.start().process.wait(10) == 9

    agent.program = sound
    agent.start()

    assert "failures" not in server.seen(state="ready")
    assert runs(agent) == [str(pid) for pid in agent.pids()]


def test_a_stop_goes_on_after_a_restart(server, agent):
    server.run(website(stop={"delay": 0.5}))
    server.seen(state="ready")
    server.stop()
    server.seen(state="stopping")

    with server.changing():
        server.stops.clear()
    agent.restart()

    server.until(lambda report: not report["instances"])
    assert agent.pids() == []


def test_a_stranger_with_the_old_process_id_is_left_alone(server, agent):
    server.run(shell(COUNTED, stateful=True))
    server.seen(state="ready")
    agent.kill()
    os.kill(agent.pids()[0], signal.SIGKILL)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as stranger:
        path = agent.home() / "status.json"
        path.write_text(
            path.read_text().replace(f'"pid": {runs(agent)[0]}', f'"pid": {stranger.pid}')
        )

        agent.restart()
        again = server.seen(state="ready", failures=1)
        server.stop()
        server.seen(state="gone")

        assert again["message"] == "The process exited while the agent was away"
        assert is_alive(stranger.pid)


def test_after_a_reboot_it_starts_what_it_had_without_a_server(server, agent):
    server.run(website(artifact=server.offer("extra", b"cached")))
    server.run(website(), "web-2")
    port = server.seen(state="ready")["port"]
    server.seen("web-2", state="ready")
    server.stop("web-2")
    server.seen("web-2", state="gone")
    server.close()
    reboot(agent)
    (agent.home() / "work/index.html").write_text("")  # as a power cut may leave it

    agent.start("--label", "nothing=else")

    eventually(lambda: "started" in agent.output.read_text().rpartition("Running as")[2])
    with contextlib.closing(Server(server.server_port)) as returned:
        returned.runs, returned.revisions = server.runs, server.revisions
        assert "failures" not in returned.seen(state="ready")
        assert len(returned.reports[-1]["instances"]) == 1
    assert (get(port), get(port, "/extra")) == ("hello", "cached")


def test_stop_forgets_nothing_and_counts_no_failure(server, agent):
    server.run(website())
    port = server.seen(state="ready")["port"]
    agent.kill()

    assert agent.call("stop").returncode == 0
    assert agent.pids() == []
    agent.restart()

    assert server.seen(state="ready").keys() == {"instance", "start", "state", "port"}
    assert get(port) == "hello"


STOP = [{"instance": "shop/web-1", "start": "a"}]


@pytest.mark.parametrize(
    "canned",
    [
        pytest.param((200, {"server": "other", "version": 9, "stop": STOP}), id="foreign"),
        pytest.param((200, {"server": "other", "version": 9, "dismissed": True}), id="dismissal"),
        pytest.param((200, {"server": "server-1", "version": 9, "run": []}), id="empty"),
        pytest.param((200, {"server": "server-1", "version": 9, "stop": 1}), id="malformed"),
        pytest.param((200, b"<html>"), id="not JSON"),
        pytest.param((401, {"server": "server-1", "version": 9, "stop": STOP}), id="error"),
        pytest.param((307, b""), id="redirect"),
    ],
)
def test_only_an_order_from_its_own_server_stops_anything(server, agent, canned):
    server.run(shell("exec sleep 99"), start="a")
    server.seen(state="ready")
    pids, asked = agent.pids(), server.requests.count("orders")

    with server.changing():
        server.canned = canned
    eventually(lambda: server.requests.count("orders") > asked)
    server.canned = None
    server.ask()

    server.answer("ok")
    assert agent.pids() == pids
    assert "/elsewhere" not in server.requests


def test_a_dismissed_host_stops_everything_and_keeps_its_data(server, agent):
    server.run(shell(COUNTED, stateful=True))
    server.seen(state="ready")

    with server.changing():
        server.dismissed = True

    assert agent.process.wait(5) == 0
    assert (agent.pids(), server.reports[-1]["instances"], len(runs(agent))) == ([], [], 1)
    assert not (agent.data / "host.json").exists()


def test_two_agents_cannot_share_a_folder(server, agent):
    server.until(bool)

    second = agent.call(*agent.joining())

    assert second.returncode == 1
    assert f"Another agent is using {agent.data}" in second.stderr


def test_a_copied_folder_starts_nothing_while_the_credential_is_in_use(server, agent, make_agent):
    server.run(shell(COUNTED, stateful=True))
    server.seen(state="ready")
    copy = make_agent("copy")
    shutil.copytree(agent.data, copy.data, ignore=shutil.ignore_patterns("log.pipe"))
    reboot(copy)
    reboot(agent)  # or the copy would see this machine's process, as one elsewhere could not
    server.canned = 409, {"message": "Another agent is using this credential"}

    copy.start("--server", server.url)

    eventually(lambda: "Another agent" in copy.output.read_text())
    time.sleep(0.2)
    assert copy.pids() == []
    server.canned = None
    eventually(copy.pids)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run([need("mount"), "-t", "tmpfs", "-o", "size=3m", "tmpfs", disk]).returncode:
        pytest.skip("this user may not mount")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_kills_nothing(server, small_disk, make_agent):
    agent = make_agent(data=small_disk / "agent").start()
    # It dies of any failed write, and in all writes more than was set aside for it.
    chatter = "set -e; until [ -e go ]; do sleep 0.01; done; for i in $(seq 28); do "
    server.run(shell(chatter + "printf %040000d 0; sleep 0.1; done; echo done; exec sleep 99"))
    server.seen(state="ready")
    with contextlib.suppress(OSError):
        (small_disk / "filler").write_bytes(bytes(4 * 2**20))
    (agent.home() / "work/go").touch()

    server.run(revision(command=["sleep", "99"]), "web-2")
    assert "No space left" in server.failed("web-2")["message"]
    server.tail()

    done = server.seen(where=lambda each: "done" in each.get("log", {}).get("text", ""))
    assert "failures" not in done
    (small_disk / "filler").unlink()
    server.run(revision(command=["sleep", "99"]), "web-2")
    server.seen("web-2", state="ready")
