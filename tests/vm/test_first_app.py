"""docs/first-app.md, with the commands that it prints. Its tests share a machine, and run in order.

It is not part of the main scenario.
"""

import contextlib
import html
import json
import re
import ssl
import subprocess

import pytest

from tests.processes import answers, free_port, signed_in, until
from tests.programs import need
from tests.vm.machine import ROOT, Cable, Machine
from tests.vm.supplies import MOUNT, disk_of_supplies

NAME = "berth.example.com"
SHOP = "curl -sS -m 60 -H 'Host: shop.example.com' http://127.0.0.1/"
GREETING = "Hello from a secret, version {}"


def step(number):
    """Its blocks of commands."""
    text = (ROOT / "docs/first-app.md").read_text().split("\n## ")[number]
    assert text.startswith(f"{number}. ")
    return re.findall(r"^```sh\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def type_in(machine, *blocks):
    """As in one terminal, which keeps its variables. Any command that fails ends it."""
    lines = [re.sub(" && ", "\n", block) for block in blocks]  # `set -e` ignores the left side
    script = ["set -o pipefail; cd berth; . ~/variables", *lines, "export -p > ~/variables"]
    return machine.run("\n".join(script), timeout=3600)


def listed(machine, kind):
    return json.loads(type_in(machine, f"berth get {kind} --json"))


def ready(machine):
    return sorted((i["service"], i["host"]) for i in listed(machine, "instances") if i["ready"])


def expected(*more):
    first = [(name, "machine-1") for name in ("exporter", "shop", "shop", "worker", "worker")]
    return sorted([*first, *more])


def wait_for_shop(machine, version):
    until(lambda: machine.run(SHOP, check=False) == GREETING.format(version), 900, pause=3)


def password(machine):
    (only,) = re.findall(r"with the password (\S+)", machine.run("journalctl -u berth"))
    return only


def new_machine(folder, disk, cable):
    return Machine(folder, free_port(), [disk], cable, own_time=True)


def prepare(machine):
    machine.wait_for_boot()
    machine.run(f"{MOUNT}\ncp -r /supplies/berth .; touch variables")


@pytest.fixture(scope="module")
def machine(tmp_path_factory, certificate):
    """The certificate is made first, or it would not yet be valid by the machine's clock."""
    folder = tmp_path_factory.mktemp("first")
    with new_machine(folder, disk_of_supplies(folder), Cable(folder, 1)) as machine:
        prepare(machine)
        yield machine
        print(machine.journal())


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificate")
    command = [need("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    names = ["-subj", f"/CN={NAME}", "-addext", f"subjectAltName=DNS:{NAME}"]
    files = ["-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run([*command, *names, *files], cwd=folder, check=True, capture_output=True)
    return folder


def introduce_server(machine, *files):
    """The name and the certificate, which the reader brings."""
    machine.run(f"echo 10.0.3.1 {NAME} >> /etc/hosts")
    for file in files:
        machine.run(f"cat > berth/{file.name}", file.read_bytes())


def test_the_server_starts_and_its_password_signs_in_through_ssh(machine):
    type_in(machine, *step(1))

    port = free_port()
    with subprocess.Popen([*machine.ssh(), "-N", "-L", f"{port}:127.0.0.1:8000"]) as tunnel:
        try:
            until(lambda: answers(f"http://127.0.0.1:{port}/healthz"), 300, pause=1)
            signed_in(f"http://127.0.0.1:{port}", password(machine)).close()
        finally:
            tunnel.terminate()


def test_a_host_joins_and_runs_the_app(machine):
    type_in(machine, *step(2), *step(3))

    until(lambda: ready(machine) == expected(), 300, pause=5)


def test_the_proxy_serves_it(machine):
    machine.run("cp /supplies/traefik /usr/local/bin/")

    assert type_in(machine, *step(4)) == GREETING.format(1)


def test_no_request_fails_during_a_new_version(machine):
    # One process sends them all, since starting one for each would take the emulator's whole time.
    requests = f"{SHOP}?[1-999999] --rate 2/s --no-buffer"
    machine.run(f"""
        systemd-run --unit requests -p StandardOutput=truncate:/root/answers {requests}
        until [ -s answers ]; do sleep 1; done
    """)

    type_in(machine, *step(5))

    said = machine.run("systemctl stop requests; cat answers")
    print(len(said.splitlines()), "requests")
    assert set(said.splitlines()) == {GREETING.format(1), GREETING.format(2)}


def test_a_second_host_joins_over_tls(machine, certificate, tmp_path):
    trusting, serving = step(6)
    introduce_server(machine, certificate / "cert.pem", certificate / "key.pem")
    type_in(machine, trusting, serving)
    wait_for_shop(machine, 2)

    with new_machine(tmp_path, *machine.disks, Cable(machine.cable.folder, 2)) as second:
        prepare(second)
        introduce_server(second, certificate / "cert.pem")
        type_in(second, trusting)
        second.run(command_of_add_a_host(machine, certificate))

        until(lambda: ready(machine) == expected(("exporter", "machine-2")), 900, pause=5)
        for each in listed(machine, "instances"):
            if each["port"]:
                assert second.run(f"curl -fsS http://{each['address']}:{each['port']}/")
        assert all(each["reachable"] for each in listed(machine, "hosts"))


def command_of_add_a_host(machine, certificate):
    trust = ssl.create_default_context(cafile=certificate / "cert.pem")
    trust.check_hostname = False  # the test comes through a forwarded port
    url = f"https://127.0.0.1:{machine.ports[8000]}"
    browser = signed_in(url, password(machine), verify=trust, headers={"Origin": url})
    with contextlib.closing(browser):
        form = {"hosts": 1, "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
        page = browser.post("/fleet/add/", data=form).raise_for_status().text
    return html.unescape(re.search(r'<pre id="command".*?>(.*?)</pre>', page, re.DOTALL)[1])


def test_everything_comes_back_after_a_reboot(machine):
    boot = machine.boot_id()

    machine.run("systemctl reboot", check=False)

    machine.wait_for_boot(after=boot)
    wait_for_shop(machine, 2)
    until(lambda: ready(machine) == expected(), 900, pause=5)
    assert machine.run("systemctl is-active berth berth-agent traefik").split() == ["active"] * 3
