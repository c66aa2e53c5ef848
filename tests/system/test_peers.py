"""A real Traefik, Prometheus and Ansible read Berth's discovery formats."""

import json
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import httpx
import pytest

from tests.processes import Cluster, answers, free_port, get, hello, until
from tests.programs import need

EXPOSED = {"expose": {"host": "shop.test"}}
DEFAULTS = {"min_ready": None}  # `hello` would set it to 0


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("peers")) as cluster:
        cluster.up().agents("a", "b", "c")
        cluster.viewer = cluster.run("token", "create", "--role", "viewer").stdout.strip()
        waves = {"waves": {"size": 2}}
        cluster.apply(hello("exporter", per_host=1, placement=waves))
        yield cluster


class Load(threading.Thread):
    def __init__(self, url):
        super().__init__(daemon=True)
        self.url, self.seen, self.done = url, Counter(), threading.Event()

    def run(self):
        with httpx.Client(headers={"Host": "shop.test"}, timeout=30) as client:
            while not self.done.wait(0.01):
                try:
                    answer = client.get(self.url)
                    self.seen[answer.status_code, answer.text] += 1
                except httpx.TransportError as error:
                    self.seen[0, repr(error)] += 1


def test_behind_traefik_a_rollout_a_drain_and_a_rollback_fail_no_request(cluster):
    address = f"127.0.0.1:{free_port()}"
    cluster.spawn(
        "traefik",
        need("traefik"),
        *("--global.checkNewVersion=false", "--global.sendAnonymousUsage=false"),
        f"--entryPoints.web.address={address}",
        f"--providers.http.endpoint={cluster.url}/api/v1/discovery/traefik/",
        f"--providers.http.headers.Authorization=Bearer {cluster.viewer}",
    )
    odd = {"host": "odd.test", "path": '/a`)||Host(`shop.test"'}
    cluster.apply(hello(count=2, **EXPOSED), hello("odd.one", count=0, expose=odd))
    until(lambda: answers(f"http://{address}/", headers={"Host": "shop.test"}))
    load = Load(f"http://{address}/")
    load.start()

    cluster.apply(hello(version=2, rollout=DEFAULTS, **EXPOSED))
    busiest = cluster.list("instances", service="web")[0]["host"]
    assert cluster.run("host", "drain", busiest, "--wait").returncode == 0
    canary = DEFAULTS | {"steps": [{"to": 1, "approve": True}]}
    cluster.apply(hello(version=3, rollout=canary, **EXPOSED), status=4)
    until(lambda: load.seen[200, "3"])
    cluster.run("rollout", "abort", "web")
    until(lambda: cluster.rollout()["state"] == "rolled_back", pause=0.5)

    load.done.set()
    load.join()
    assert set(load.seen) == {(200, "1"), (200, "2"), (200, "3")}
    assert "ERR" not in cluster.log("traefik")
    assert cluster.run("host", "activate", busiest, "--wait").returncode == 0


def test_prometheus_finds_the_instances_and_scrapes_the_server(cluster):
    address, token = (
        f"127.0.0.1:{free_port()}",
        {"authorization": {"type": "Bearer", "credentials": cluster.viewer}},
    )
    discovery = {"url": f"{cluster.url}/api/v1/discovery/prometheus/?service=exporter", **token}
    jobs = [
        {"job_name": "instances", "http_sd_configs": [discovery]},
        {
            "job_name": "berth",
            "static_configs": [{"targets": [f"127.0.0.1:{cluster.port}"]}],
            **token,
        },
    ]
    config = {"global": {"scrape_interval": "1s"}, "scrape_configs": jobs}
    (cluster.folder / "prometheus.yml").write_text(json.dumps(config))
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]
    cluster.spawn("prometheus", need("prometheus"), *options, f"--web.listen-address={address}")
    until(lambda: answers(f"http://{address}/-/ready"))

    def query(text):
        found = get(f"http://{address}/api/v1/query", params={"query": text}).json()
        return [each["value"][1] for each in found["data"]["result"]]

    until(
        lambda: query('count(up{berth_service="exporter",berth_revision="1"})') == ["3"], pause=0.5
    )
    assert until(lambda: query('berth_instances_ready{service="exporter"}')) == ["3"]
    assert until(lambda: query("sum(berth_hosts)")) == ["3"]  # a slow scrape leaves a gap
    cluster.stop("prometheus")


def test_ansible_has_a_group_for_each_service_and_wave(cluster):
    script = cluster.folder / "inventory.sh"
    url = f"{cluster.url}/api/v1/discovery/ansible/?service=exporter"
    script.write_text(
        f"#!/bin/sh\nexec {need('curl')} -fsS -H 'Authorization: Bearer {cluster.viewer}' '{url}'\n"
    )
    script.chmod(0o700)
    command = [Path(sys.executable).with_name("ansible-inventory"), "-i", script, "--list"]

    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True
    )

    inventory = json.loads(done.stdout)
    assert {name: group["hosts"] for name, group in inventory.items() if "hosts" in group} == {
        "exporter": ["a", "b", "c"],
        "exporter_wave_0": ["a", "b"],
        "exporter_wave_1": ["c"],
    }
    assert inventory["_meta"]["hostvars"]["a"] == {"ansible_host": "127.0.0.1"}
    assert "[WARNING]" not in done.stderr
