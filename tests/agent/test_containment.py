"""A command's limits, its view of the host, how it is stopped, and its log."""

import os
import pwd
import signal
import socket
import sys
import time

import pytest

from placement.agent.runtimes.variables import fill, fill_command
from placement.agent.system import cgroups, log_writer, namespaces
from tests.agent.harness import eventually, get, is_alive, revision, shell, website

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change user")


@pytest.fixture
def enforcing(server, agent):
    if "cgroups" not in server.until(lambda report: report)["features"]:
        pytest.skip("the agent has no cgroups here")
    return agent


def test_reserved_memory_is_a_limit_and_the_failure_says_so(server, enforcing):
    server.run(revision(command=["tail", "/dev/zero"], resources={"memory": 16 << 20}))

    assert server.failed()["message"] == "The process ran out of memory, of which it may use 16 MiB"


def test_processes_are_limited_and_none_leaves_its_cgroup(server, enforcing):
    unmarked = "(setsid prlimit --locks=unlimited sleep 99 &); echo > begun; sleep 0.2"
    forks = "for n in 1 2 3 4 5 6 7 8 9; do sleep 99 & done; wait"
    server.run(shell(f"{unmarked}; {forks}", limits={"processes": 6}))
    assert "fork" in server.failed()["output"]
    token = enforcing.home().name.rpartition(".")[2]

    server.stop()
    server.seen(state="gone")

    assert enforcing.pids() == []
    assert not [p for each in cgroups.places().values() for p in each.path.glob(f"*{token}")]


def test_capacity_is_the_lowest_limit_above_the_agent(tmp_path):
    root = tmp_path / "cgroups"
    files = {
        "cgroup": "0::/a/b",
        "mountinfo": f"30 20 0:26 / {root} rw shared:4 - cgroup2 cgroup2 rw",
        "cgroups/cgroup.controllers": "cpu memory pids",
        "cgroups/a/memory.max": "1000",
        "cgroups/a/cpu.max": "max 100000",
        "cgroups/a/b/memory.max": "max",
        "cgroups/a/b/cpu.max": "150000 100000",
    }
    (root / "a/b").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    assert cgroups.lowest_limits(cgroups.places(proc=tmp_path)) == {"cpu": 1500, "memory": 1000}


@as_root
def test_a_project_has_a_name_and_sees_only_its_own_processes(server, agent):
    if not namespaces.can_hide_processes():
        pytest.skip("the agent may not mount here")
    server.run(shell("echo $(id -un) $(stat -c %U /proc/[0-9]* | sort -u) > seen; exec sleep 99"))

    assert agent.file("seen") == "shop shop"


OLD_KERNEL = """
import sys
from placement.agent import main
from placement.agent.system import namespaces
namespaces.hide_processes = lambda: False
main.main(sys.argv[1:])
"""


@as_root
def test_where_processes_cannot_be_hidden_a_project_has_the_hosts_proc(server, make_agent):
    if not namespaces.can_hide_processes():
        pytest.skip("the agent may not mount here")
    make_agent(program=[sys.executable, "-c", OLD_KERNEL]).start()
    server.run(shell("id -un; stat -c %U /proc/1; exit 1"))

    assert server.failed()["output"].startswith("shop\nroot\n")


@as_root
def test_a_command_runs_as_the_account_that_it_names(server, agent):
    server.run(shell("echo $(id -u) $(id -g) > ids; exec sleep 99", user="nobody"))
    server.run(shell("true", user="no-such-account"), "web-2")

    assert agent.file("ids") == "{2} {3}".format(*pwd.getpwnam("nobody"))
    assert server.failed("web-2")["message"] == "This host has no account no-such-account"


def test_a_check_leaves_nothing_behind(server, agent):
    check = ["sh", "-c", "(setsid sleep 99 & echo $! > left)"]
    server.run(shell("exec sleep 99", health={"command": check}))
    server.seen(state="ready")

    left = int(agent.file("left"))

    eventually(lambda: not is_alive(left))
    assert "failures" not in server.seen(state="ready")


WORKER = """
import os, signal, subprocess
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
unblock = lambda: signal.pthread_sigmask(signal.SIG_SETMASK, [])
job = subprocess.Popen(["cat"], stdin=subprocess.PIPE, preexec_fn=unblock)
print(file=open("begun", "w"), flush=True)
signal.sigwait([signal.SIGTERM])
try:
    job.wait(0.3)
except subprocess.TimeoutExpired:
    job.communicate()
print(job.returncode, file=open(os.environ["BERTH_DATA"] + "/job", "w"), flush=True)
"""


@pytest.mark.parametrize(
    ("command", "send_to", "job"),
    [
        pytest.param(["python3", "worker"], None, "0", id="a worker finishes its job"),
        pytest.param(["sh", "-c", "python3 worker; true"], None, "0", id="behind a shell"),
        pytest.param(["python3", "worker"], "group", "-15", id="the whole group"),
    ],
)
def test_who_gets_the_stop_signal(server, agent, command, send_to, job):
    run = {"files": {"worker": WORKER}, "stop": {"send_to": send_to}, "stateful": True}
    server.run(revision(command=command, **run))
    agent.file("begun")

    server.stop()
    server.seen(state="gone")

    assert (agent.data / "data/shop/web-1/job").read_text().strip() == job


def test_a_shell_runs_no_secret(server, agent):
    secret = "`touch ran`$(touch ran)'\""
    script = """printf '%s|' "${KEY}" '${KEY}' '$${KEY}' > draft; echo >> draft; mv draft words"""
    given = {"env": {"KEY": {"secret": "key"}}, "secrets": {"key": secret}}
    server.run(shell(f"{script}; exec sleep 99", **given))

    assert agent.file("words") == f"{secret}|{secret}|${{KEY}}|"
    assert not (agent.home() / "work/ran").exists()


@pytest.mark.parametrize(
    ("command", "filled"),
    [
        ("app -c ${A}", "app -c 1"),
        ("sh script ${A}", "sh script 1"),
        ("sh -c ${A} name ${A}", "sh -c ${A} name 1"),
        ("env B=${A} /bin/bash -eo pipefail -c ${A}", "env B=1 /bin/bash -eo pipefail -c ${A}"),
        ("flock ${A} -c ${A}", "flock 1 -c ${A}"),
        ("app $${A} ${B}", "app ${A} ${B}"),
    ],
)
def test_only_a_shells_script_is_left_to_the_shell(command, filled):
    assert fill_command(command.split(), {"A": "1"}) == filled.split()
    assert fill("$${A}${A}", {"A": "${A}"}) == "${A}${A}"


def test_an_auto_port_that_another_program_took_is_given_up(server, agent):
    server.run(website("${PORT}"))
    port = server.seen(state="ready")["port"]
    agent.kill()
    agent.call("stop")

    with socket.create_server(("127.0.0.1", port)):
        agent.restart()
        other = server.seen(state="ready", failures=1)["port"]

    assert get(other) == str(other) != str(port)


def test_the_log_stays_bounded_and_whole_while_the_agent_is_away(server, agent):
    flood = "yes | head -c 30000000; echo one > /dev/stderr; echo two > /dev/stdout; echo > done"
    server.run(shell(f"until [ -e go ]; do sleep 0.02; done; {flood}; exec sleep 99"))
    server.seen(state="ready")
    writer = int((agent.data / "log-writer.pid").read_text())
    agent.kill()

    began = time.time()
    (agent.home() / "work/go").touch()
    agent.file("done")
    eventually(lambda: (agent.home() / "log").read_text().endswith("y\none\ntwo\n"))

    assert sum(p.stat().st_size for p in agent.home().glob("log*")) < 2.1 * log_writer.ROTATE_AT
    agent.restart()
    server.tail()
    log = server.seen(where=lambda instance: "log" in instance)["log"]
    assert log["end"] == 30_000_008
    assert began <= log["times"][-1][1] <= time.time()
    eventually(lambda: not is_alive(writer))


def test_a_log_writer_that_is_killed_is_replaced(server, agent):
    server.run(shell("until [ -e go ]; do sleep 0.02; done; echo after; exec sleep 99"))
    server.seen(state="ready")

    os.kill(int((agent.data / "log-writer.pid").read_text()), signal.SIGKILL)
    (agent.home() / "work/go").touch()

    eventually(lambda: (agent.home() / "log").read_text() == "after\n")


def test_at_shutdown_instances_are_unlisted_and_stateful_ones_stop_last(server, agent):
    script = 'trap "sleep {}; date +%s.%N > stopped; exit" USR1; sleep 99 & wait'
    server.run(shell(script.format(0.2), stop={"signal": "USR1", "delay": 0.3}))
    server.run(shell(script.format(0), stop={"signal": "USR1"}, stateful=True), "db-1")
    server.seen(state="ready")
    server.seen("db-1", state="ready")
    agent.kill()

    began = time.time()
    assert agent.call("stop", "--unlist").returncode == 0

    assert {each["state"] for each in server.reports[-1]["instances"]} == {"stopping"}
    assert began + 0.5 <= float(agent.file("stopped")) < float(agent.file("stopped", "db-1"))
    agent.restart()
    assert "failures" not in server.seen(state="ready")
