"""An agent that is not root, with rootless podman.

Its user has no subordinate ids and its containers have no network, so the machine needs no set-up.
`tests/vm` runs rootless podman with both.
"""

import contextlib
import os
import pwd
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from placement.agent.bundle import zipapp_bytes
from tests.agent.harness import eventually, revision
from tests.containers import images
from tests.containers.engines import CONTAINERS_CONF, REGISTRIES_CONF
from tests.programs import need

pytestmark = pytest.mark.usefixtures("engines")
PATIENCE = 30
SETTINGS = {
    "containers.conf": CONTAINERS_CONF.replace("[containers]", '[containers]\nnetns = "none"'),
    "registries.conf": REGISTRIES_CONF,
    "storage.conf": """
        [storage]
        driver = "vfs"
        [storage.options.vfs]
        ignore_chown_errors = "true"
    """,
}


@pytest.fixture
def agent(server, make_agent):
    until, nobody = server.until, pwd.getpwnam("nobody")
    server.until = lambda find, timeout=PATIENCE: until(find, timeout)
    with tempfile.TemporaryDirectory(prefix="berth-") as path:
        home = Path(path)
        (home / ".config/containers").mkdir(parents=True)
        (home / "run").mkdir(0o700)
        for name, text in SETTINGS.items():
            (home / ".config/containers" / name).write_text(text)
        (home / "agent.pyz").write_bytes(zipapp_bytes())
        for each in (home, *home.rglob("*")):
            os.chown(each, nobody.pw_uid, nobody.pw_gid)
        env = {"PATH": "/usr/bin:/usr/sbin", "HOME": path, "XDG_RUNTIME_DIR": f"{path}/run"}
        env["BERTH_CONTAINER_ENGINE"] = "podman"
        user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        options = {"cwd": path, "env": env, **user}
        program = [need("/usr/bin/python3"), home / "agent.pyz"]
        agent = make_agent(data=home / "agent", program=program, **options)
        try:
            yield agent.start()
        finally:
            agent.kill()
            print(agent.output.read_text())
            subprocess.run(["podman", "rm", "--all", "--force", "--time=0"], **options)
            # Podman keeps a process that holds its user namespace.
            with contextlib.suppress(OSError):
                os.kill(int((home / "run/libpod/tmp/pause.pid").read_text()), signal.SIGKILL)
            agent.close()


def printed(agent, text):
    eventually(lambda: text in (agent.home() / "log").read_text(), PATIENCE)


def test_a_read_only_container_writes_only_to_its_mounts(server, agent):
    script = """
        for folder in / /tmp /run . /cache /dev/shm $BERTH_DATA; do
            touch $folder/.a 2>/dev/null && writable="$writable $folder"
        done
        echo "$PWD writes to$writable end"
        sleep 1000
    """
    run = {"read_only": True, "working_dir": "/new", "scratch": ["/cache"], "stateful": True}
    server.run(revision(image=images.push("rootless:1", Cmd=["sh", "-c", script]), **run))
    server.seen(state="ready")

    printed(agent, " end")

    assert "/new writes to /cache /dev/shm /berth/data end" in (agent.home() / "log").read_text()
    server.stop()
    server.seen(state="gone")


def test_a_read_only_containers_names_are_kept_up_to_date(server, agent):
    script = "while cat /etc/hosts; do sleep 0.2; done"
    run = revision(image=images.push("rootless:2", Cmd=["sh", "-c", script]), read_only=True)
    server.run(run | {"hosts": {"api": ["192.0.2.7"]}, "list_version": 1}, start="one")
    server.seen(state="ready")
    printed(agent, "192.0.2.7\tapi")

    server.run(run | {"hosts": {"api": ["192.0.2.8"]}, "list_version": 2}, start="one")

    assert "failures" not in server.seen(list_version=2)
    printed(agent, "192.0.2.8\tapi")
