import contextlib
import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from placement.agent.bundle import zipapp_bytes
from placement.agent.control import client
from placement.agent.system import addresses, ports
from placement.agent.values import Fatal
from tests.agent.harness import (
    ROOT,
    TOKEN,
    Server,
    eventually,
    free_port,
    get,
    self_signed,
    website,
)
from tests.programs import need


def test_joining_once_is_enough(server, make_agent):
    agent = make_agent()
    agent.start(*agent.joining(), "--label", "zone=a", "--label", "ssd")
    first = server.until(lambda report: report)
    joined = server.hosts["host-1"]
    assert (joined["labels"], joined["address"]) == ({"zone": "a", "ssd": ""}, "127.0.0.1")
    assert joined["capacity"]["cpu"] == len(os.sched_getaffinity(0)) * 1000
    assert (agent.data / "host.json").stat().st_mode & 0o777 == 0o600
    assert TOKEN not in (agent.data / "host.json").read_text()
    assert TOKEN not in Path(f"/proc/{agent.process.pid}/cmdline").read_text()

    agent.kill()
    began = time.monotonic_ns() // 1000
    agent.start("--join", "-expired")

    second = server.until(lambda report: report["sequence"] > began and report)
    assert (second["credential"], second["seat"]) == (joined["credential"], first["seat"])
    assert second["sequence"] > first["sequence"]
    assert server.requests.count("join") == 1


@pytest.mark.parametrize(
    ("arguments", "canned", "message"),
    [
        (["--join", "wrong"], None, "The join token is unknown (HTTP 401)"),
        (["--join", "a\nb"], None, "characters that no token has"),
        ([], None, "Give a token with --join"),
        (["--join", TOKEN], (308, b""), "agents follow no redirect"),
        (["--join", TOKEN], (200, b"<html>"), "not from a Berth server"),
    ],
)
def test_a_refused_join_ends_with_the_cause(server, make_agent, arguments, canned, message):
    server.canned = canned

    result = make_agent().call("--server", server.url, *arguments)

    assert result.returncode == 1
    assert message in result.stderr


def test_a_server_that_is_not_up_yet_is_waited_for(make_agent):
    port = free_port()
    environment = {**os.environ, "BERTH_URL": f"http://127.0.0.1:{port}", "BERTH_JOIN_TOKEN": TOKEN}
    agent = make_agent(env=environment).start("--name", "early")
    eventually(lambda: "will keep trying" in agent.output.read_text())

    with contextlib.closing(Server(port)) as server:
        server.chunked = True  # as behind some proxies
        server.run(website())
        server.seen(state="ready")
        assert list(server.hosts) == ["early"]


@pytest.mark.parametrize(
    ("url", "insecure", "refusal"),
    [
        ("http://localhost:8000", False, None),
        ("http://[::1]:8000/", False, None),
        ("http://berth.invalid", True, None),
        ("http://berth.invalid", False, "unencrypted"),
        ("http://127.0.0.1.invalid", False, "unencrypted"),
        ("berth.invalid:8000", True, "not a server's URL"),
        ("http://localhost:port", True, "not a server's URL"),
    ],
)
def test_which_urls_are_accepted(url, insecure, refusal):
    with pytest.raises(Fatal, match=refusal) if refusal else contextlib.nullcontext():
        assert client.Server(url, insecure).path == "/agent/v1/"


def test_tls_is_verified(make_agent, tmp_path):
    tls, certificate = self_signed(tmp_path), tmp_path / "certificate.pem"
    with contextlib.closing(Server(tls=tls)) as server:
        trusting, careless = make_agent("a", server), make_agent("b", server)

        refused = trusting.call(*trusting.joining())
        assert (refused.returncode, server.requests) == (1, [])
        assert "is not trusted" in refused.stderr

        trusting.start(*trusting.joining(), "--ca-file", certificate)
        server.run(website(artifact=server.offer("extra", b"over TLS")))
        assert get(server.seen(state="ready")["port"], "/extra") == "over TLS"
        careless.start(*careless.joining(), "--insecure")
        eventually(lambda: "b" in server.hosts)


def test_only_this_machines_addresses_are_probed():
    assert addresses.probe_targets("127.0.0.9")[:2] == ["127.0.0.9", "127.0.0.1"]
    assert addresses.probe_targets("192.0.2.1") == addresses.probe_targets("127.0.0.1")


def test_a_port_that_is_claimed_or_in_use_is_not_handed_out(monkeypatch):
    claimed, claim = ports.allocate()
    with claim, socket.create_server(("127.0.0.1", 0)) as used:
        free = free_port()
        monkeypatch.setattr(ports, "AUTO", [claimed, used.getsockname()[1]] * 20 + [free])

        port, held = ports.allocate()

        held.close()
        assert port == free


def test_the_zipapp_does_the_whole_job_on_python_3_9(server, make_agent, tmp_path):
    program = tmp_path / "berth-agent.pyz"
    program.write_bytes(zipapp_bytes())
    agent = make_agent(program=[need("python3.9"), "-I", program], cwd=tmp_path).start()
    (tmp_path / "site").mkdir()
    (tmp_path / "site/page").write_text("unpacked")
    archive = Path(shutil.make_archive(tmp_path / "site", "gztar", tmp_path / "site"))
    site = website(
        artifact=server.offer("site.tgz", archive.read_bytes()),
        release={"command": ["cat", "page"]},
        ok_to_stop=["true"],
    )

    server.release(site)
    server.run(site)
    assert server.released("succeeded")["output"] == "unpacked"
    assert get(server.seen(state="ready")["port"], "/page") == "unpacked"
    agent.restart()
    server.ask()
    server.answer("ok")
    server.stop()
    server.seen(state="gone")

    agent.kill()
    assert agent.call("install", "--unit-dir", tmp_path, "--no-start").returncode == 0
    assert (agent.data / "berth-agent.pyz").read_bytes() == zipapp_bytes()


def test_the_zipapp_is_the_same_wherever_it_is_made(tmp_path):
    shutil.copytree(ROOT / "placement/agent", tmp_path / "elsewhere", copy_function=shutil.copy)
    script = "import sys, elsewhere.bundle as b; sys.stdout.buffer.write(b.zipapp_bytes())"

    made = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)

    assert hashlib.sha256(made).hexdigest() == hashlib.sha256(zipapp_bytes()).hexdigest()


def test_install_writes_a_unit_that_works(server, make_agent, tmp_path):
    agent, unit = make_agent(data=tmp_path / "100% $mine"), tmp_path / "units/berth-agent.service"

    installed = agent.call("install", *agent.joining(), "--unit-dir", unit.parent, "--no-start")

    assert installed.returncode == 0, installed.stderr
    text = unit.read_text()
    assert "\nKillMode=process\n" in text
    assert f'"--data" "{tmp_path}/100%% $$mine"\n' in text
    assert TOKEN not in text
    assert server.hosts["host-1"]["credential"] not in text
    agent.program = [sys.executable, "-I", agent.data / "berth-agent.pyz"]
    agent.start("--label", "nothing=else")
    server.until(bool)
    checked = subprocess.run([need("systemd-analyze"), "verify", unit], capture_output=True)
    assert checked.returncode == 0
    assert b"berth-agent" not in checked.stderr


def test_simulated_hosts_obey_and_resume(server):
    script = "import sys, placement.agent.simulate as s; s.simulate(*sys.argv[1:], 30, 3)"
    site = website(release={"command": ["false"]})
    server.run(site)
    server.release(site)
    server.ask(site)

    for _ in range(2):
        began = time.monotonic_ns() // 1000
        command = [sys.executable, "-c", script, server.url, TOKEN]
        with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as fleet:
            try:
                assert fleet.stderr.readline() == "30 simulated hosts have joined\n"
                eventually(lambda t=began: sum(r["sequence"] > t for r in server.reports) == 30)
            finally:
                fleet.kill()

    assert len({report["seat"] for report in server.reports}) == len(server.hosts) == 30
    assert server.hosts["sim-00005"]["labels"] == {"simulated": "true", "zone": "b"}
    assert server.hosts["sim-00005"]["capacity"] == {
        "cpu": 32_000,
        "memory": 128 * 2**30,
        "instances": 10_000,
    }
    assert len({json.dumps(report["instances"]) for report in server.reports}) == 1
    assert server.seen(state="ready")["answer"]["verdict"] == "ok"
    server.released("succeeded")
