"""A real agent under the orders of host rollouts. None of these agents may reboot."""

import base64
import hashlib
import io
import sys
import zipfile

import pytest

from placement.agent.bundle import zipapp_bytes
from placement.agent.version import VERSION
from tests.agent.harness import eventually, get, website


def order(server, action, **fields):
    plain = type(server).orders
    with server.changing():
        server.orders = lambda: plain(server) | {"patch": {"id": "1", "action": action, **fields}}


def reported(server, state, timeout=10):
    def find(report):
        return report.get("patch", {}).get("state") == state and report["patch"]

    return server.until(find, timeout)


@pytest.mark.parametrize(
    ("script", "message", "output"),
    [
        ("echo $BERTH_HOST; pwd", "", "host-1\n/\n"),
        ("echo no >&2; exit 4", "The command exited with status 4.", "no\n"),
        ("sleep 99", "The command did not finish within 0.5s.", ""),
        ("kill -9 $PPID", "The command's result is unknown, since it was interrupted", ""),
    ],
)
def test_a_command_runs_once(server, agent, tmp_path, script, message, output):
    timeout = 0.5 if "sleep" in script else 60
    order(server, "command", command=f"echo ran >> {tmp_path}/runs; {script}", timeout=timeout)
    state = "failed" if message else "succeeded"
    told = reported(server, state)
    # A shell says this if its child gets the signal before it does.
    printed = told["output"].replace("Terminated\n", "")
    assert (told["message"].startswith(message), printed) == (True, output), told

    agent.restart()

    assert (reported(server, state), (tmp_path / "runs").read_text()) == (told, "ran\n")


def test_a_command_outlives_the_agent(server, agent, tmp_path):
    script = f"echo ran >> {tmp_path}/runs; until [ -e {tmp_path}/go ]; do sleep 0.01; done"
    order(server, "command", command=script, timeout=60)
    try:
        eventually((tmp_path / "runs").exists)
        agent.restart()
        reported(server, "running")
    finally:
        (tmp_path / "go").touch()

    reported(server, "succeeded")
    assert (tmp_path / "runs").read_text() == "ran\n"


def test_only_a_system_service_reboots(server, make_agent, tmp_path):
    # Even if the refusal were broken, this agent would find no systemctl.
    make_agent(env={"PATH": str(tmp_path)}).start()
    order(server, "reboot")

    assert reported(server, "failed")["message"] == "This agent refuses the order: reboot."
    assert "reboot" not in server.reports[-1]["features"]


def test_the_owners_refusal_holds_until_it_is_lifted(server, make_agent, tmp_path):
    agent, units = make_agent(), ["--no-start", "--unit-dir", tmp_path / "units"]
    done = agent.call("install", *agent.joining(), *units, "--host-commands", "refuse")
    assert done.returncode == 0, done.stderr
    agent.start()
    order(server, "command", command=f"touch {tmp_path}/ran", timeout=5)

    reported(server, "failed")
    assert "refuses_host_commands" in server.reports[-1]["features"]
    assert not (tmp_path / "ran").exists()
    agent.kill()
    agent.start("--host-commands", "allow")
    server.until(lambda report: "host_commands" in report["features"])


def edited_agent(file, old, new):
    """The agent's program with one change, in the form that `zipapp_bytes` gives."""
    edited = io.BytesIO()
    edited.write(b"#!/usr/bin/env python3\n")
    with (
        zipfile.ZipFile(io.BytesIO(zipapp_bytes())) as source,
        zipfile.ZipFile(edited, "w") as copy,
    ):
        for member in source.infolist():
            content = source.read(member)
            if member.filename == f"berth_agent/{file}":
                assert old.encode() in content
                content = content.replace(old.encode(), new.encode())
            copy.writestr(member, content)
    return edited.getvalue()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        pytest.param(("version.py", VERSION, "9.9.9"), "", id="works"),
        pytest.param(("main.py", "import os", "import nothing"), "cannot run here", id="no load"),
        pytest.param(
            ("control/session.py", '"report", body', '"report", nothing'),
            "exited with status 1 before it had reported, so the old one took over again",
            id="cannot report",
        ),
        pytest.param(None, "does not have the digest", id="another file"),
    ],
)
def test_an_upgrade_keeps_instances_and_a_working_agent(
    server, make_agent, tmp_path, edit, message
):
    (program := tmp_path / "berth-agent.pyz").write_bytes(zipapp_bytes())
    agent = make_agent(program=[sys.executable, "-I", program]).start()
    server.run(website())
    port, pids = server.seen(state="ready")["port"], agent.pids()
    new = edited_agent(*edit) if edit else b""
    answer = {"server": server.id, "program": base64.b64encode(new or b"other").decode()}
    server.on_program = lambda *_: (200, answer)

    order(server, "upgrade", sha256=hashlib.sha256(new).hexdigest())

    assert message in reported(server, "failed" if message else "succeeded", 60)["message"]
    assert program.read_bytes() == (zipapp_bytes() if message else new)
    assert server.reports[-1]["version"].startswith(VERSION if message else "9.9.9")
    assert (agent.pids(), get(port), agent.process.poll()) == (pids, "hello", None)
    server.seen(state="ready")
