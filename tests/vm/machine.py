"""An emulated Debian host. It can reach the test's server, and nothing else outside."""

import hashlib
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.ports import free_port
from tests.processes import until
from tests.programs import need

ROOT = Path(__file__).parents[2]
RECIPE = Path(__file__).with_name("build-image.sh")
PYTHON = "/usr/bin/python3.11"  # Debian 12's, here as in the guest
ADDRESS = "10.0.2.15"
SERVER = "http://10.0.2.100:8000"  # as the guest sees it
PORTS = (22, 8000, *range(7001, 7007))  # that the test can reach
KERNEL_OPTIONS = (
    "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet mitigations=off"
    # Emulation is slow, and each ssh login would start and stop a systemd for root.
    " systemd.mask=user@0.service systemd.mask=getty.target"
)


def image_folder():
    """Built once for each version of the recipe."""
    folder = ROOT / ".tools" / f"vm-{hashlib.sha256(RECIPE.read_bytes()).hexdigest()[:12]}"
    if not (folder / "disk.img").exists():
        need("mmdebstrap")
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run([RECIPE, folder], check=True)
    return folder


@dataclass
class Cable:
    """Joins the machines 1 and 2, which have the addresses 10.0.3.1 and 10.0.3.2 on it."""

    folder: Path
    end: int

    @property
    def address(self):
        return f"10.0.3.{self.end}"

    @property
    def mac(self):
        return f"52:54:00:00:03:0{self.end}"

    def kernel_options(self):
        network = f"ifname=lan:{self.mac} ip={self.address}:::255.255.255.0::lan:off"
        return f" {network} systemd.hostname=machine-{self.end}"

    def qemu_options(self):
        ends = {"local": self.end, "remote": 3 - self.end}
        sockets = (f"{side}.type=unix,{side}.path={self.folder}/{n}" for side, n in ends.items())
        card = f"virtio-net-pci,netdev=lan,mac={self.mac}"
        return ["-netdev", f"dgram,id=lan,{','.join(sockets)}", "-device", card]


class Machine:
    """Use it in `with`. Its changes last across its reboots, and are then dropped."""

    def __init__(self, folder, server_port, disks=(), cable=None, own_time=False):
        """With `own_time` its clock counts instructions while it works, and so falls behind ours.
        However slow the emulation is, nothing in it then runs into a timeout."""
        self.cpus = ("-smp", "1", "-icount", "shift=0") if own_time else ("-smp", "2")
        self.folder, self.server_port, self.disks, self.cable = folder, server_port, disks, cable
        self.ports = {port: free_port() for port in PORTS}

    def __enter__(self):
        qemu, self.image = need("qemu-system-x86_64"), image_folder()
        relay = f"cmd:{need('busybox')} nc 127.0.0.1 {self.server_port}"
        network = ["user,id=net,restrict=on", f"guestfwd=tcp:10.0.2.100:8000-{relay}"]
        network += (f"hostfwd=tcp:127.0.0.1:{ours}-:{its}" for its, ours in self.ports.items())
        kernel_options = KERNEL_OPTIONS + (self.cable.kernel_options() if self.cable else "")
        options = [
            *("-cpu", "Nehalem"),  # numpy's wheels need x86-64-v2, which the default lacks
            *("-accel", "tcg", *self.cpus, "-m", "2G", "-nodefaults", "-display", "none"),
            *("-serial", f"file:{self.folder / 'console.log'}", "-device", "virtio-rng-pci"),
            *("-kernel", self.image / "kernel", "-append", kernel_options),
            *("-drive", f"file={self.image / 'disk.img'},format=raw,if=none,id=root,snapshot=on"),
            *("-device", "nvme,drive=root,serial=root"),
            *("-netdev", ",".join(network), "-device", "virtio-net-pci,netdev=net"),
            *(self.cable.qemu_options() if self.cable else ()),
        ]
        for disk in self.disks:  # /dev/vda and so on
            options += ["-drive", f"file={disk},format=raw,if=virtio,snapshot=on"]
        self.process = subprocess.Popen([qemu, *options], stdin=subprocess.DEVNULL)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def ssh(self):
        """The command that logs in as root."""
        options = (
            *("BatchMode=yes", "StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null"),
            *("LogLevel=ERROR", "ConnectTimeout=20", "ServerAliveInterval=20"),
            "KexAlgorithms=curve25519-sha256",  # the default takes seconds under emulation
        )
        ssh = [need("ssh"), "-F", "/dev/null", "-i", self.image / "key", f"-p{self.ports[22]}"]
        return [*ssh, *(f"-o{each}" for each in options), "root@127.0.0.1"]

    def run(self, script, stdin=b"", check=True, timeout=900):
        """Runs a shell script as root, and returns its output."""
        command = [*self.ssh(), f"set -e\n{script}"]
        done = subprocess.run(command, input=stdin, capture_output=True, timeout=timeout)
        if check and done.returncode:
            sys.stdout.write(self.journal())
        assert not (check and done.returncode), (done.stdout + done.stderr).decode()
        return done.stdout.decode().strip()

    def journal(self):
        return self.run("journalctl --no-pager -n 80 -u 'berth*'", check=False)

    def boot_id(self):
        """Empty while it is down."""
        assert self.process.poll() is None, "qemu has exited"
        return self.run("cat /proc/sys/kernel/random/boot_id", check=False)

    def wait_for_boot(self, after=""):
        until(lambda: self.boot_id() not in ("", after), 900, pause=2)
