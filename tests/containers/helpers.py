"""For the tests in which one agent is told what to run, on each real engine."""

import httpx

from tests.containers.engines import ADDRESS

WEB = {"port": "auto", "container_port": 80, "health": {"http": "/"}}
PATIENCE = 30


def get(port, address=ADDRESS):
    return httpx.get(f"http://{address}:{port}/", trust_env=False).text


def stop(server):
    server.stop()
    server.seen(state="gone")
