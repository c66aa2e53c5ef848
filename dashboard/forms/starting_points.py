"""The usual kinds of service, each with a health check, a spread and a rollout that suit it."""

from typing import Any, NamedTuple

from dashboard.display import fleet_labels
from placement.store.cache import fleet_now

Plain = dict[str, Any]
CANARY = {"steps": [{"to": 1, "wait": "30s"}]}


class StartingPoint(NamedTuple):
    title: str
    about: str
    values: Plain
    kind: str = "Service"


STARTING_POINTS = {
    "web": StartingPoint(
        "Web app",
        "Answers HTTP. An update tries one instance first.",
        {
            "count": 3,
            "run": {
                "command": ["python3", "-m", "http.server", "${PORT}"],
                "port": "auto",
                "health": {"http": "/"},
            },
            "rollout": CANARY,
        },
    ),
    "container": StartingPoint(
        "Container",
        "Runs an image that listens on a port.",
        {
            "count": 2,
            "run": {
                "image": "docker.io/nginxinc/nginx-unprivileged:1.27",
                "port": "auto",
                "container_port": 8080,
                "health": {"http": "/"},
            },
            "rollout": CANARY,
        },
    ),
    "worker": StartingPoint(
        "Worker",
        "Has no port, and is healthy if it stays up. It gets time to finish its work.",
        {
            "count": 2,
            "run": {"stop": {"timeout": "2m"}},
            "rollout": {"max_surge": 0, "max_unavailable": 1, "min_ready": "15s"},
        },
    ),
    "database": StartingPoint(
        "Database",
        "Keeps its host and data. A failed update waits for you.",
        {
            "count": 1,
            "stateful": True,
            "run": {"port": "auto", "health": {"tcp": True}, "stop": {"timeout": "2m"}},
            "placement": {"max_per_host": 1},
            "rollout": {"max_unavailable": 1, "min_ready": "30s", "on_failure": "pause"},
        },
    ),
    "daemon": StartingPoint(
        "Daemon",
        "Runs on every host, and is healthy if it stays up.",
        {
            "per_host": 1,
            "run": {"stop": {"timeout": "1m"}},
            "rollout": {"max_surge": 0, "max_unavailable": "10%", "min_ready": "15s"} | CANARY,
        },
    ),
    "job": StartingPoint(
        "Job",
        "Runs to completion every night, and is tried again if it fails.",
        {"schedule": "30 2 * * *", "retries": 2},
        "Job",
    ),
}


def starting_values(kind: str, name: str) -> Plain:
    """Nothing for an unknown name. The spread is over a label of this fleet's, if it has one."""
    if name not in STARTING_POINTS or STARTING_POINTS[name].kind != kind:
        return {}
    values = STARTING_POINTS[name].values
    if "count" not in values or not (key := fleet_labels.spread_key(fleet_now())):
        return values
    return values | {"placement": values.get("placement", {}) | {"spread": [{"key": key}]}}
