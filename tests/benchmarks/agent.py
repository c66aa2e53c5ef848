"""The agent's speed and size, against a minimal server: python -m tests.benchmarks.agent"""

import contextlib
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from placement.agent.bundle import zipapp_bytes
from tests.agent.harness import Agent, Server, eventually, get, revision, self_signed, website

INSTANCES = [f"web-{number}" for number in range(20)]


@contextlib.contextmanager
def host():
    """An agent as users run it: from the zipapp, and over HTTPS."""
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Server(tls=self_signed(Path(folder)))) as server,
    ):
        program = Path(folder, "berth-agent.pyz")
        program.write_bytes(zipapp_bytes())
        agent = Agent(server, Path(folder, "agent"), program=[sys.executable, "-I", program])
        with contextlib.closing(
            agent.start(*agent.joining(), "--ca-file", f"{folder}/certificate.pem")
        ):
            server.until(bool)
            yield server, agent


def deploy(server, version, at_once, **run):
    site = website(version, health={"http": "/", "interval": "1s"}, **run)
    for first in range(0, len(INSTANCES), at_once):
        batch = INSTANCES[first : first + at_once]
        with server.changing():
            for name in batch:
                server.run(site, name)
        for name in batch:
            server.seen(name, state="ready")


def cpu_seconds(pid):
    """Of the process and the children that it has reaped."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def resident_mib(pid):
    return (
        int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20
    )


def memory_and_cpu(idle_seconds=10):
    """With 20 instances, each checked every second. Any other child is the log writer."""
    with host() as (server, agent):
        deploy(server, "1", at_once=20, artifact=server.offer("extra", b"content"))
        time.sleep(2)
        pid = agent.process.pid
        before = cpu_seconds(pid)
        time.sleep(idle_seconds)
        used = cpu_seconds(pid) - before
        listed = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split()
        helpers = set(map(int, listed)) - set(agent.pids())
        return {
            "memory_mib": resident_mib(pid),
            "log_writer_mib_an_instance": sum(map(resident_mib, helpers)) / len(INSTANCES),
            "idle_percent_of_a_core": 100 * used / idle_seconds,
        }


def update():
    """Seconds to replace 20 instances, each batch ordered once the last is reported ready."""
    with host() as (server, _):
        deploy(server, "1", at_once=20)
        figures = {}
        for name, at_once in (("update_one_at_a_time_s", 1), ("update_five_at_a_time_s", 5)):
            began = time.monotonic()
            deploy(server, name, at_once)
            figures[name] = time.monotonic() - began
        return figures


def first_process():
    """From the order until the instance's program has read the clock."""
    with host() as (server, agent):
        waits = []
        for name in INSTANCES:
            stamp = revision(command=["sh", "-c", "date +%s.%N >> stamp; exec sleep 99"])
            began = time.time()
            server.run(stamp, name)
            server.seen(name, state="ready")
            waits.append(float(agent.file("stamp", name)) - began)
        return {"order_to_process_ms": 1000 * statistics.median(waits)}


def restart():
    """From the first kill of an instance until it answers again."""
    with host() as (server, agent):
        deploy(server, "1", at_once=20)
        waits = []
        for pid in eventually(lambda: len(pids := agent.pids()) == len(INSTANCES) and pids):
            port = int(Path(f"/proc/{pid}/cmdline").read_text().rpartition(":")[2].strip("\0"))
            began = time.monotonic()
            os.kill(pid, signal.SIGKILL)
            wanted = {"port": port, "state": "ready", "failures": 1}.items()
            server.until(lambda report, w=wanted: any(w <= i.items() for i in report["instances"]))
            get(port)
            waits.append(1000 * (time.monotonic() - began))
        return {"restart_median_ms": statistics.median(waits), "restart_worst_ms": max(waits)}


def measure():
    return first_process() | update() | restart() | memory_and_cpu()


if __name__ == "__main__":
    figures = measure()
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}, indent=2))
