import fcntl
import os
import signal
import socket
import time

import pytest

from tests.agent.harness import eventually, free_port, get, is_alive, revision, shell, website


def test_an_instance_is_started_replaced_and_stopped(server, agent):
    server.run(website("one"))
    assert get(server.seen(state="ready")["port"]) == "one"
    first = eventually(lambda: len(agent.pids()) == 1 and agent.pids())

    server.run(website("two", number=2))
    assert get(server.seen(state="ready")["port"]) == "two"
    assert not is_alive(first[0])

    server.stop()
    server.seen(state="gone")
    assert agent.pids() == []
    assert list((agent.data / "starts").iterdir()) == []


def test_the_old_start_has_exited_before_the_new_one_begins(server, agent):
    slow = 'trap "sleep 0.2; echo old >> $BERTH_DATA/order; exit" TERM; sleep 99 & wait'
    server.run(shell(slow, stateful=True))
    server.seen(state="ready")

    server.run(shell("echo new >> $BERTH_DATA/order; exec sleep 99", stateful=True))

    server.seen(state="waiting")
    server.seen(state="ready")
    server.stop()
    server.seen(state="gone")
    assert (agent.data / "data/shop/web-1/order").read_text() == "old\nnew\n"


def test_an_update_in_place_keeps_the_process(server, agent):
    script = "echo $BERTH_REVISION > revision; exec sleep 99"
    server.run(shell(script), start="same")
    server.seen(state="ready")
    pids = agent.pids()

    server.run(shell(script, number=2, resources={"cpu": 100}), start="same")
    server.ask()
    server.answer("ok")
    agent.restart()

    assert agent.pids() == pids
    os.kill(pids[0], signal.SIGKILL)
    eventually(lambda: agent.file("revision") == "2")


def test_what_lies_outside_a_revision_changes_under_a_running_instance(server, agent):
    script, health = "touch ${BERTH_DATA:-.}/rows; exec sleep 99", {"command": ["true"]}
    server.run(shell(script, health=health), start="same")
    server.seen(state="ready")

    server.run(shell(script, health=health, stateful=True, stop={"delay": 0.3}), start="same")
    server.ask()
    server.answer("ok")
    os.kill(agent.pids()[0], signal.SIGKILL)
    server.seen(state="ready", failures=1)
    eventually((agent.data / "data/shop/web-1/rows").exists)
    ordered = time.monotonic()
    server.stop()
    server.seen(state="gone")

    assert time.monotonic() - ordered >= 0.3


def test_new_orders_are_answered_with_a_report_even_if_it_is_the_same(server, agent):
    server.run(website())
    server.stop()
    server.seen(state="gone")

    with server.changing():
        server.reports.clear()

    server.seen(state="gone")


def test_a_killed_instance_is_restarted_on_its_port(server, agent):
    server.run(website(health=None))
    port = server.seen(state="ready")["port"]

    os.kill(agent.pids()[0], signal.SIGKILL)

    again = server.seen(state="ready", failures=1)
    assert (again["port"], again["exit"]) == (port, -9)
    assert again["message"] == "The process was killed by signal 9"
    assert get(port) == "hello"


def test_a_crashing_instance_is_never_ready_and_reports_its_last_words(server, agent):
    server.run(shell("echo out of luck >&2; exit 3"))

    failed = server.seen(state="failed", failures=2)

    assert (failed["exit"], failed["output"]) == (3, "out of luck\n" * 2)
    assert "ready" not in {each["state"] for r in server.reports for each in r["instances"]}


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ({"command": ["absent"]}, "Cannot run absent: No such file or directory"),
        ({"command": ["./a"], "files": {"a": "text"}}, "Cannot run ./a: Permission denied"),
        ({"command": ["true"], "env": {"A": {"secret": "b"}}}, "The server sent no secret b"),
        ({"command": ["true"], "env": {"A": "x" * 2**18}}, "Argument list too long"),
        ({"command": ["true"], "files": {"a": "", "a/b": ""}}, "File exists"),
    ],
)
def test_what_cannot_run_says_why(server, agent, run, message):
    server.run(revision(**run))

    assert message in server.failed()["message"]


def test_stopping_waits_for_the_delay_then_signals_then_kills(server, agent):
    script = 'trap "date +%s.%N > $BERTH_DATA/signalled" USR1; while :; do sleep 0.01; done'
    stop = {"delay": 0.3, "signal": "USR1", "timeout": 0.3}
    server.run(shell(script, stop=stop, stateful=True))
    server.seen(state="ready")

    ordered = time.time()
    server.stop()
    server.seen(state="stopping")
    server.seen(state="gone")

    assert float((agent.data / "data/shop/web-1/signalled").read_text()) >= ordered + 0.3
    assert time.time() >= ordered + 0.6
    assert agent.pids() == []


ESCAPE = """(env -i setsid sh -c 'trap "" TERM; echo $$ >> escaped; exec sleep 99' &); """


def test_no_child_is_left_behind_by_a_stop(server, agent):
    server.run(shell(ESCAPE + "sleep 99 & wait", stop={"timeout": 0.2}))
    agent.file("escaped")

    server.stop()
    server.seen(state="gone")

    assert agent.pids() == []


def test_no_child_is_left_behind_by_a_crash(server, agent):
    server.run(shell(ESCAPE + "echo $$ > main; exec sleep 99"))
    escaped = int(agent.file("escaped"))

    os.kill(int(agent.file("main")), signal.SIGKILL)

    server.seen(state="ready", failures=1)
    assert not is_alive(escaped)


def test_no_child_escapes_by_forking_just_as_it_is_looked_for(server, agent):
    hop = "#!/bin/sh\n[ $1 -gt 0 ] && { setsid ./hop $(($1 - 1)) & }"
    script = "exec 9> $BERTH_DATA/lock; ./hop 3000; exec sleep 99"
    for _ in range(8):
        server.run(shell(script, files={"hop": hop}, stateful=True, health={"command": ["true"]}))
        server.seen(state="ready")

        server.stop()
        server.seen(state="gone")

        with (agent.data / "data/shop/web-1/lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # raises while any of them lives


@pytest.mark.parametrize("check", [{"http": "/well"}, {"command": ["test", "-e", "well"]}])
def test_health_is_followed_and_the_unhealthy_are_restarted(server, agent, check):
    server.run(website(health={**check, "interval": 0.05, "restart_after": 8}))
    server.seen(state="starting")
    well = agent.home() / "work/well"

    well.touch()
    server.seen(state="ready")
    well.unlink()
    assert "Its health check fails" in server.seen(state="unhealthy")["message"]
    well.touch()
    assert "failures" not in server.seen(state="ready")
    well.unlink()
    assert "Restarted as unhealthy" in server.seen(state="starting", failures=1)["message"]


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ({"http": "/absent"}, "GET /absent answered 404"),
        ({"command": ["sleep", "99"], "timeout": 0.05}, "sleep did not finish within 0.05s"),
    ],
)
def test_an_instance_that_misses_its_start_period_fails(server, agent, check, cause):
    server.run(website(health={**check, "start_period": 1}))

    assert server.failed()["message"] == f"Not healthy within its start period: {cause}"


def test_an_instance_may_listen_on_the_hosts_address_alone(server, make_agent):
    agent = make_agent()
    agent.start(*agent.joining(), "--address", "127.0.0.7")
    command = ["busybox", "httpd", "-f", "-p", "${BERTH_ADDRESS}:${PORT}"]

    server.run(website(command=command, port=(port := free_port()), health={"tcp": True}))

    assert server.seen(state="ready")["port"] == port
    assert server.reports[-1]["address"] == "127.0.0.7"


def test_a_fixed_port_that_is_taken_fails_the_start(server, agent):
    server.run(website(port=server.server_port, health={"tcp": True}))

    assert server.failed()["message"] == f"Port {server.server_port} is held by another process"


def test_no_check_passes_because_another_process_took_the_port_later(server, agent):
    port = free_port()
    health = {"tcp": True, "start_period": 2}
    server.run(shell("echo > begun; exec sleep 99", port=port, health=health))
    agent.file("begun")

    with socket.create_server(("127.0.0.1", port)):
        assert f"Port {port} is held by another process" in server.failed()["message"]


def test_the_active_instance_says_so(server, agent):
    active = {"command": ["test", "-e", "leader"], "interval": 0.05}
    server.run(shell("touch leader; exec sleep 99", active=active))
    assert server.seen(state="ready")["active"]

    (agent.home() / "work/leader").unlink()

    assert server.seen(where=lambda instance: "active" not in instance)["state"] == "ready"


def test_ok_to_stop_refuses_until_it_passes(server, agent):
    guard = ["sh", "-c", "test -e spare || { echo last copy of $KEY; exit 1; }"]
    secret = {"env": {"KEY": {"secret": "key"}}, "secrets": {"key": "hunter2"}}
    server.run(shell("exec sleep 99", ok_to_stop=guard, **secret))
    server.seen(state="ready")

    server.ask()
    assert server.answer("refused")["message"] == "sh exited with status 1: last copy of *******"
    server.ask(stop=False)
    server.answer("ok")
    (agent.home() / "work/spare").touch()
    server.ask()
    server.answer("ok")
    assert "failures" not in server.seen(state="ready")


def test_an_instance_that_is_down_cannot_refuse_to_stop(server, agent):
    server.run(revision(command=["absent"], ok_to_stop=["false"]))
    server.failed()

    server.ask()

    assert server.answer("ok")["message"] == ""


def test_the_environment_and_files(server, make_agent):
    agent = make_agent(env={**os.environ, "BERTH_JOIN_TOKEN": "x", "LEAK": "x"}).start()
    script = '#!/bin/sh\nprintf "%s|" "$@" > words; env > draft; mv draft env; exec sleep 99'
    server.run(
        revision(
            command=["./run", "${A}", "${ABSENT}", "$A; b", "${BERTH_HOST}"],
            env={"A": "1.10", "LISTEN": ":${PORT}", "KEY": {"secret": "key"}, "PORT": "1"},
            files={"run": script, "etc/conf": "${PORT} ${A}", "etc/key": {"secret": "key"}},
            secrets={"key": "${PORT}é"},
            port="auto",
        )
    )

    port, work = server.seen(state="ready")["port"], agent.home() / "work"
    found = dict(line.split("=", 1) for line in agent.file("env").splitlines())
    for name in ("PATH", "HOME", "USER", "LOGNAME", "XDG_RUNTIME_DIR", "PWD", "SHLVL", "_"):
        found.pop(name, None)
    assert found == {
        "A": "1.10",
        "LISTEN": f":{port}",
        "KEY": "${PORT}é",
        "LANG": "C.UTF-8",
        "PORT": str(port),
        "BERTH_INSTANCE": "web-1",
        "BERTH_SERVICE": "web",
        "BERTH_PROJECT": "shop",
        "BERTH_REVISION": "1",
        "BERTH_HOST": "host-1",
        "BERTH_ADDRESS": "127.0.0.1",
        "BERTH_FILES": str(work),
    }
    assert (work / "words").read_text() == "1.10|${ABSENT}|$A; b|host-1|"
    assert (work / "etc/conf").read_text() == f"{port} ${{A}}"
    assert (work / "etc/key").read_text() == "${PORT}é"


def test_the_folders_of_finished_starts_are_pruned(server, agent):
    for number in range(3):
        server.run(website(number=number + 1))
        server.seen(state="ready")
        for each in range(100 if number < 2 else 0):
            (agent.data / "finished" / f"{number}.{each}").mkdir()

    eventually(lambda: len(list((agent.data / "finished").iterdir())) == 200)
    eventually(lambda: not list((agent.data / "trash").iterdir()))
    kept = {path.name for path in agent.data.glob("finished/*/*")}
    assert kept == {"log", "log.times", "ended.json"}
