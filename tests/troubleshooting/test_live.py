"""Logs, exec and usage with real processes: two web processes, of which clients use only one."""

import fcntl
import hashlib
import json
import os
import pty
import select
import signal
import struct
import subprocess
import termios
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.backing import Redis
from tests.processes import Cluster, until

TALKER = """
[ -p say ] || mkfifo say
echo "start of $BERTH_INSTANCE, version $VERSION, with $KEY"
while read line; do [ "$line" = crash ] && exit 3; echo "$line"; done <> say
"""


def talker(name, version=1, **fields):
    """It prints what is written to the pipe `say` in its folder."""
    env = {"VERSION": str(version), "KEY": {"secret": "key"}}
    run = {"command": ["sh", "-c", TALKER], "env": env}
    return {"kind": "Service", "name": name, "run": run, "rollout": {"min_ready": 0}, **fields}


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    with (
        Redis() as redis,
        Cluster(tmp_path_factory.mktemp("live"), BERTH_BROKER_URL=redis.url) as cluster,
    ):
        cluster.scale_out(webs=2, workers=1)
        cluster.agents("a", "b", url=cluster.urls[1])
        secret = {"kind": "Secret", "name": "key", "value": "swordfish"}
        cluster.apply(secret, talker("web", count=2), talker("api", count=1))
        yield cluster
        assert [name for name in cluster.processes if "Traceback" in cluster.log(name)] == []


def say(live, instance, line):
    script = f"until [ -p say ]; do sleep 0.05; done; echo {line} > say"
    assert live.run("exec", instance, "--", "sh", "-c", script).returncode == 0


@contextmanager
def started(live, *words, **options):
    options = options or {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    # A test run that a script has put in the background ignores Ctrl-C, and passes that on.
    command = ["env", "--default-signal=INT", live.berth, *words]
    with subprocess.Popen(command, env=live.env, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(descriptor, wanted):
    text = ""
    while wanted not in text:
        assert select.select([descriptor], [], [], 60)[0], text
        data = os.read(descriptor, 2**16)
        assert data, text
        text += data.decode()
    return text


def runs(marker):
    def line(path):
        try:
            return path.read_bytes()
        except OSError:
            return b""

    return any(
        line(each) == f"sleep\0{marker}\0".encode() for each in Path("/proc").glob("*/cmdline")
    )


def test_logs_of_a_service_have_names_and_times_and_no_secret(live):
    until(lambda: live.run("logs", "web").stdout.count("start of") >= 2)

    lines = [line.split(maxsplit=2) for line in live.run("logs", "web").stdout.splitlines()]

    assert sorted(line[1:] for line in lines) == [
        [name, f"start of {name}, version 1, with *********"] for name in ("web-1", "web-2")
    ]
    assert [line[0] for line in lines] == sorted(line[0] for line in lines)


def test_exec_has_the_instances_user_folder_and_cgroup_and_gives_its_status(live):
    script = "echo $BERTH_INSTANCE; stat -c %u say; id -u; echo oops >&2; cat /proc/self/cgroup"

    done = live.run("exec", "web-2", "--", "sh", "-c", f"{script}; sleep 7001 & exit 42")

    name, owner, user, *cgroups = done.stdout.splitlines()
    assert (done.returncode, done.stderr, name, user) == (42, "oops\n", "web-2", owner)
    host = live.api.get(f"hosts/{live.list('instances', name='web-2')[0]['host']}/").json()
    assert ("berth-start-" in "".join(cgroups)) or "cgroups" not in host["status"]["features"]
    until(lambda: not runs(7001))
    assert live.list("events", type="instance.exec")[0]["message"].endswith("exit 42'")


def test_exec_carries_any_bytes_both_ways_and_loses_none_to_a_slow_reader(live):
    data = os.urandom(6 * 2**20)
    command = [live.berth, "exec", "-i", "web", "--", "sh", "-c", "sleep 1; cat"]

    done = subprocess.run(command, env=live.env, input=data, capture_output=True, timeout=120)

    assert (done.returncode, done.stderr) == (0, b"")
    assert hashlib.sha256(done.stdout).digest() == hashlib.sha256(data).digest()


def test_a_console_is_a_terminal_of_the_clients_size(live):
    ours, theirs = pty.openpty()
    before = termios.tcgetattr(theirs)

    def resize(rows, columns):
        fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    resize(31, 101)
    files = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    script = "trap 'stty size' WINCH; trap 'exit 9' INT; stty size; while :; do sleep 0.1; done"
    with started(live, "exec", "-it", "web", "--", "sh", "-c", script, **files) as client:
        read_until(ours, "31 101")
        resize(40, 120)
        client.send_signal(signal.SIGWINCH)
        read_until(ours, "40 120")
        os.write(ours, b"\x03")

        assert client.wait(60) == 9
    assert termios.tcgetattr(theirs) == before
    os.close(ours)
    os.close(theirs)


def test_a_command_ends_with_its_client(live):
    script = "setsid sleep 7002 & echo begun; wait"
    with started(live, "exec", "web", "--", "sh", "-c", script) as client:
        read_until(client.stdout.fileno(), "begun")
        until(lambda: runs(7002))
        client.terminate()
        until(lambda: not runs(7002))


def test_a_command_that_ends_with_its_instance_fails_and_says_so(live):
    live.apply(talker("brief", count=1))
    with started(live, "exec", "brief", "--", "sh", "-c", "echo begun; sleep 7004") as client:
        read_until(client.stdout.fileno(), "begun")
        assert live.run("delete", "service", "brief", "--yes").returncode == 0

        read_until(client.stdout.fileno(), "brief-1 has stopped, which ended the command.")
        assert client.wait(60) == 1


def test_a_restarted_agent_ends_a_command_and_goes_on_with_a_log(live):
    host = live.list("instances", service="api")[0]["host"]
    with (
        started(live, "logs", "api", "-f") as follower,
        started(live, "exec", "api", "--", "sh", "-c", "echo begun; sleep 7003") as client,
    ):
        read_until(follower.stdout.fileno(), "start of")
        read_until(client.stdout.fileno(), "begun")
        live.stop(host, kill=True)
        live.agents(host, url=live.urls[1])

        assert "begun" not in read_until(client.stdout.fileno(), "agent was restarted")
        assert (client.wait(60), runs(7003)) == (1, False)
        say(live, "api", "again")
        assert "start of" not in read_until(follower.stdout.fileno(), "again")


def test_crashed_and_replaced_processes_are_followed_and_can_be_read_later(live):
    def texts(*options):
        printed = live.run("logs", "api", "--json", *options).stdout
        return [json.loads(line)["text"].partition(",")[0] for line in printed.splitlines()]

    with started(live, "logs", "api", "-f") as follower:
        say(live, "api", "Last words")
        read_until(follower.stdout.fileno(), "Last words")
        say(live, "api", "crash")
        read_until(follower.stdout.fileno(), "start of api-1")
        assert texts("--previous", "--tail", "1") == ["Last words"]

        live.apply(talker("api", version=2, count=2), options=("--wait", "--yes"))
        say(live, "api-3", "Newest")
        read_until(follower.stdout.fileno(), "api-3 Newest")

    assert texts("--since", "1h", "--search", "LAST w") == ["Last words"]
    assert sorted(texts("--search", "start")) == ["start of api-2", "start of api-3"]
    gone = live.run("logs", "api-1").stdout
    assert ("with *********" in gone, "swordfish" in gone) == (True, False)
    assert live.run("logs", "api", "--since", "yesterday").returncode == 2


def test_usage_reaches_every_web_process(live):
    def used():
        return [each["usage"] for each in live.list("instances", service="web")]

    until(lambda: all(used()), pause=0.5)

    assert all(0 < each["memory"] < 2**26 and each["cpu"] < 1000 for each in used())
