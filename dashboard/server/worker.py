"""Runs the Celery worker: as a process of its own, or as a thread of `berth up`."""

import threading

from dashboard.celery import app
from placement.scheduler.tasks import finish_outbound

# One thread makes passes. The other takes messages meanwhile, and hands on outbound calls.
OPTIONS = {
    "pool_cls": "threads",
    "concurrency": 2,
    "without_mingle": True,
    "without_gossip": True,
    "without_heartbeat": True,
}


def run_worker() -> None:
    try:
        app.Worker(**OPTIONS, quiet=True, redirect_stdouts=False).start()
    finally:
        finish_outbound()


def start_embedded_worker() -> None:
    worker = app.WorkController(**OPTIONS, use_eventloop=False)
    threading.Thread(target=worker.start, name="worker", daemon=True).start()
