import os
from pathlib import Path

from dashboard.server.demo import HOSTS
from tests.processes import until
from tests.system.test_rolling_update import Watcher

FLOORS = {"web": 6, "checkout": 4, "mailer": 1, "exporter": 4}


def test_the_demo_patches_its_hosts_while_its_sites_keep_answering(cluster, tmp_path):
    """A canary of checkout waits for approval throughout."""
    # The demo would add a lone Traefik, which has to go down during its host's turn.
    folders = (each for each in os.get_exec_path() if not Path(each, "traefik").exists())
    cluster.env["PATH"] = os.pathsep.join(folders)
    cluster.agent_folders |= {cluster.data / "demo" / name for name in HOSTS}
    cluster.up("--demo")
    for name in FLOORS:
        state = "waiting" if name == "checkout" else "succeeded"
        until(lambda: cluster.list("rollouts", service=name, state=state), 180, 0.5)  # noqa: B023
    watchers = {name: Watcher(cluster, name, pause=0.3) for name in FLOORS}
    for watcher in watchers.values():
        watcher.start()
    command = f"echo $BERTH_HOST >> {tmp_path}/patched"

    done = cluster.run(
        *("host", "patch", "--all", "--max-hosts", 2, "--command", command, "--wait"), timeout=400
    )

    for watcher in watchers.values():
        watcher.done.set()
        watcher.join()
    assert done.returncode == 0, done.stdout + done.stderr
    assert sorted((tmp_path / "patched").read_text().split()) == sorted(HOSTS)
    assert {name: min(*each.counts, FLOORS[name]) for name, each in watchers.items()} == FLOORS
    assert all(len(each.counts) > len(HOSTS) for each in watchers.values())
    # Instances that came back with the last host are not available for a moment yet.
    until(lambda: cluster.rollout("checkout")["waiting_for"] == "approval", 60, 0.3)
    assert {host["state"] for host in cluster.list("hosts")} == {"active"}
