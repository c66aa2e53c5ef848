"""A proxy polls for its routes while many people and CI jobs watch a rollout."""

import re
import ssl
import statistics
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import cache

import httpx

from tests.benchmarks.tools import Stopwatch
from tests.processes import PASSWORD, signed_in

TIMEOUT = 5.0  # Traefik's default for a poll
KEPT = httpx.Limits(keepalive_expiry=60)
# Or each client would make a context of its own, and take that CPU time from the server.
NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def discovery_in_a_crowd(cluster, start_rollouts, tabs=50, jobs=30, seconds=8):
    token = _join_as_proxy(cluster)
    over, cookies = threading.Event(), signed_in(cluster.url, PASSWORD).cookies
    shared = {"base_url": cluster.url, "verify": NO_TLS}

    def keep_tab_open(number):
        headers = {"HX-Request": "true", "Berth-Stamp": "from before the rollout"}
        with httpx.Client(cookies=cookies, timeout=10, **shared) as browser:
            pause = number / tabs
            while not over.wait(pause):
                watch = Stopwatch()
                with suppress(httpx.TransportError):
                    page = browser.get("/", headers=headers).text
                    if stamp := re.search('data-stamp="(.*?)"', page):
                        headers["Berth-Stamp"] = stamp[1]
                pause = max(0, 1 - watch())

    def wait_for_rollout(watched):
        with httpx.Client(headers=cluster.api.headers, timeout=15, **shared) as client:
            while not over.is_set():
                with suppress(httpx.TransportError):
                    request = {"services": [watched], "timeout": "3s"}
                    answer = client.post("/api/v1/wait/", json=request)
                    if answer.raise_for_status().json()["done"]:
                        return
                    over.wait(float(answer.headers.get("Retry-After", 0)))

    threads = [threading.Thread(target=keep_tab_open, args=[n]) for n in range(tabs)]
    # In this process, each poll would wait for the crowd's threads as well as for the server.
    with ProcessPoolExecutor(1) as proxy:
        proxy.submit(_poll, cluster.url, token, 0).result()  # starts the process
        threads += [
            threading.Thread(target=wait_for_rollout, args=[watched])
            for watched in start_rollouts()["services"][-jobs:]
        ]
        polling = proxy.submit(_poll, cluster.url, token, seconds)
        polling.add_done_callback(lambda _: over.set())
        for thread in threads:
            thread.start()
    for thread in threads:
        thread.join()
    waits = polling.result()
    return {
        "p99_s": round(statistics.quantiles(waits, n=100, method="inclusive")[-1], 3),
        "median_s": round(statistics.median(waits), 3),
        "polls": len(waits),
        "timed_out": sum(wait >= TIMEOUT for wait in waits),
    }


def _join_as_proxy(cluster):
    """Gives its token. Version 0.1.0 has none for proxies, and does not record their polls."""
    made = cluster.api.post("tokens/", json={"name": "traefik", "role": "viewer", "proxy": True})
    return made.json()["token"] if made.is_success else cluster.token("admin")


@cache
def _proxys_client(url, token):
    """Like Traefik, it keeps the connection that it had before the crowd came."""
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.Client(base_url=url, headers=headers, timeout=TIMEOUT, verify=NO_TLS, limits=KEPT)


def _poll(url, token, seconds):
    waits, whole, client = [], Stopwatch(), _proxys_client(url, token)
    while whole() < seconds or len(waits) < 2:
        time.sleep(0.1)
        watch = Stopwatch()
        with suppress(httpx.TimeoutException):
            client.get("/api/v1/discovery/traefik/").raise_for_status()
        waits.append(watch())
    return waits
