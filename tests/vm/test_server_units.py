"""The units in deploy/ under a real systemd. They are not part of the main scenario."""

import json
import os
import subprocess

import pytest

from tests.processes import free_port, until
from tests.programs import need
from tests.vm.machine import PYTHON, ROOT, Machine

URL = "http://127.0.0.1:8000"  # inside the guest
API = f'curl -fsS -H "Authorization: Bearer $(cat /var/lib/berth/admin.token)" {URL}/api/v1'


def disk_with_berth(folder):
    venv, disk, uv = folder / "berth", folder / "berth.img", need("uv")
    subprocess.run([uv, "venv", "--quiet", "--relocatable", "--python", PYTHON, venv], check=True)
    options = ["--frozen", "--no-dev", "--no-editable", "--compile-bytecode", "--python", PYTHON]
    subprocess.run(
        [uv, "sync", "--quiet", *options, "--reinstall-package", "berth"],
        cwd=ROOT,
        env=os.environ | {"UV_PROJECT_ENVIRONMENT": str(venv), "UV_LINK_MODE": "copy"},
        check=True,
    )
    subprocess.run([need("mke2fs"), "-q", "-t", "ext4", "-d", venv, disk, "1G"], check=True)
    return disk


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("machine")
    with Machine(folder, free_port(), disks=[disk_with_berth(folder)]) as machine:
        machine.wait_for_boot()
        machine.run("mkdir /opt/berth; mount /dev/vda /opt/berth; useradd --system berth")
        for unit in (ROOT / "deploy").glob("*.service"):
            machine.run(f"cat > /etc/systemd/system/{unit.name}", unit.read_bytes())
        yield machine
        print(machine.journal())


def start(machine, *units):
    names = " ".join(units)
    machine.run(f"systemctl enable --now {names}")

    def serves():
        restarts = machine.run(f"systemctl show --value -p NRestarts {names}")
        assert set(restarts.split()) == {"0"}, machine.journal()
        return machine.run(f"curl -fsS {URL}/healthz && echo up", check=False).endswith("up")

    until(serves, 1800, pause=15)


def schedules(machine, name):
    """With no host, a pass of the scheduler leaves the service blocked."""
    service = {"kind": "Service", "name": name, "count": 1, "run": {"command": ["true"]}}
    machine.run(f"{API}/apply/ --json @-", json.dumps([service]).encode())

    def state():
        return json.loads(machine.run(f"{API}/services/{name}/"))["status"].get("state")

    return until(lambda: state() == "blocked", 900, pause=10)


def test_one_unit_runs_the_whole_server(machine):
    start(machine, "berth")

    assert schedules(machine, "first")
    assert machine.run("stat -c '%U %a' /var/lib/berth") == "berth 700"


def test_web_and_worker_units_take_over_its_data(machine):
    machine.run("""
        systemctl disable --now berth
        systemctl start redis-server
        mkdir /etc/berth
        echo BERTH_BROKER_URL=redis://127.0.0.1 > /etc/berth/environment
    """)

    start(machine, "berth-web@8000", "berth-worker@1")

    assert schedules(machine, "second")
    assert json.loads(machine.run(f"{API}/services/first/"))["count"] == 1
