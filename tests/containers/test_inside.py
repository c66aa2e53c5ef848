"""What a container is given: its user, variables, files, folders and ports."""

import subprocess
from pathlib import Path

import httpx
import pytest

from tests.agent.harness import eventually, revision
from tests.containers import images
from tests.containers.engines import ADDRESS
from tests.containers.helpers import WEB, get, stop
from tests.containers.images import Layer

pytestmark = pytest.mark.usefixtures("engines")


def test_an_image_runs_as_its_own_user_and_leaves_nothing(server, engine, agent):
    image = images.website("site:volume", Volumes={"/cache": {}})
    server.run(
        revision(
            image=image,
            env={"PEM": {"secret": "pem"}, "ODD": ' "a=b" # c'},
            files={"/etc/app/key": {"secret": "pem"}, "conf/a": "relative"},
            secrets={"pem": "two\nlines"},
            scratch=["/scratch"],
            ports={"dns": {"container_port": 53, "protocol": "udp"}},
            limits={"cpu": 999, "processes": 50},
            stop={"timeout": "1h"},
            **WEB,
        )
    )
    seen = server.seen(state="ready")
    found = engine.container()
    script = (
        "cat /etc/app/key /berth/files/conf/a; touch /scratch/a; id -un; env; cat /proc/1/status"
    )
    inside = engine("exec", found["Id"], "sh", "-ec", script)

    assert get(seen["port"]) == "hello"
    with pytest.raises(httpx.ConnectError):
        get(seen["port"], "127.0.0.1")
    assert inside.startswith("two\nlinesrelativeapp\n")
    for line in ("PEM=two\nlines", 'ODD= "a=b" # c', "PORT=80", "PORT_DNS=53", "NoNewPrivs:\t1"):
        assert f"\n{line}\n" in inside
    assert "CapEff:\t0000000000000000" in inside
    assert "proxy-password" not in inside
    assert found["HostConfig"]["PortBindings"]["53/udp"] == [
        {"HostIp": ADDRESS, "HostPort": str(seen["ports"]["dns"])}
    ]
    assert found["HostConfig"]["PidsLimit"] == 50
    assert found["HostConfig"]["LogConfig"]["Type"] == "none"
    on_the_host = Path(f"/proc/{found['State']['Pid']}").stat().st_uid
    assert (on_the_host % 65_536, on_the_host > 65_536) == (1000, engine.name == "podman")

    stop(server)  # its first process has no handler for TERM, and the timeout is an hour
    assert (engine.containers(), engine("volume", "ls", "--quiet")) == ([], "")
    assert not list(agent.data.glob("finished/*/env"))
    assert str(seen["port"]) not in subprocess.check_output(["iptables-save"], text=True)


def test_a_shell_that_is_the_images_entrypoint_runs_no_secret(server, agent):
    image = images.push("shell:1", User="app", Entrypoint=["/bin/sh", "-c"])
    script = 'echo -n "${KEY}" > ~/index.html; exec httpd -f -p 80 -h ~'
    given = {"env": {"KEY": {"secret": "key"}}, "secrets": {"key": "`echo ran`"}}

    server.run(revision(image=image, command=[script], **given, **WEB))

    assert get(server.seen(state="ready")["port"]) == "`echo ran`"


def test_scratch_is_empty_and_writable_whatever_the_image_has(server, engines, engine, agent):
    closed = Layer().folder("/cache", mode=0o700).file("/cache/old", "")
    image = images.push("scratch:1", closed, User="app", Cmd=["sleep", "1000"])
    server.run(revision(image=image, scratch=["/cache"], files={"/cache/given": "text"}))
    server.seen(state="ready")
    if engine.name == "docker":
        engines.restart_docker()

    script = "touch /cache/new; echo /cache/*; cat /cache/given /proc/mounts"
    inside = engine("exec", engine.container()["Id"], "sh", "-ec", script)

    assert inside.startswith("/cache/given /cache/new\ntext")
    assert "tmpfs /cache tmpfs" in inside
    stop(server)
    assert "/volumes/" not in subprocess.check_output([*engines.enter, "mount"], text=True)


@pytest.mark.parametrize(
    ("fields", "listing", "writable"),
    [
        pytest.param({"working_dir": "/srv"}, "built", ". /tmp", id="the image's folder"),
        pytest.param({"files": {"/a/b/given": ""}}, "given", ". /tmp", id="a new folder"),
        pytest.param({"files": {"/a/b/given": ""}, "read_only": True}, "given", "", id="read-only"),
        pytest.param({"scratch": ["/a/b"], "read_only": True}, "*", ".", id="in scratch"),
    ],
)
def test_its_working_folder_and_where_it_can_write(
    server, engine, agent, fields, listing, writable
):
    script = """
        writable=$(for folder in . /tmp; do touch $folder/.a 2>/dev/null && echo $folder; done)
        echo "$PWD has" * "and writes to" $writable end
        sleep 1000
    """
    image = images.push("folders:1", Layer().file("/srv/built", ""), Cmd=["sh", "-c", script])
    run = {"working_dir": "/a/b"} | fields
    volumes = engine("volume", "ls", "--quiet")  # a test that restarts Docker leaves one
    server.run(revision(image=image, **run))

    server.seen(state="ready")
    eventually(lambda: " end" in (agent.home() / "log").read_text())
    expected = f"{run['working_dir']} has {listing} and writes to {writable}".strip()
    assert f"{expected} end" in (agent.home() / "log").read_text()
    stop(server)
    assert (engine.containers(), engine("volume", "ls", "--quiet")) == ([], volumes)


def test_a_loopback_port_answers_only_there_and_is_not_reported(server, agent, site):
    ports = {"local": {"port": 8081, "container_port": 80, "loopback": True}, "other": {}}
    server.run(revision(image=site, ports=ports, publish="all", **WEB))

    seen = server.seen(state="ready")

    assert (get(8081, "127.0.0.1"), get(seen["port"])) == ("hello", "hello")
    with pytest.raises(httpx.ConnectError):
        get(8081)
    assert list(seen["ports"]) == ["other"]
