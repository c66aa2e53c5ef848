"""The Celery tasks. Each finds its work in the database, so running one twice is harmless."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from celery import shared_task, signals
from django.db import close_old_connections

from placement.outbound import gates, webhooks
from placement.outbound.lanes import Lanes
from placement.scheduler import autoscaling, host_rollouts, queue, sweep
from placement.store import notify
from placement.store.background import Background

SCHEDULE, PATCH_HOSTS = "placement.schedule", "placement.patch_hosts"
LAST_CALLS = 5.0  # seconds that a worker which is stopping gives its outbound tasks

_lanes = Lanes()
_sorting, _scheduling = Background("sorting"), Background("scheduling")


def _check_gates(rollout_id: int) -> None:
    _lanes.submit(gates.origins(rollout_id), gates.check, rollout_id)


def _deliver() -> None:
    for id_ in webhooks.due().values_list("id", flat=True):
        _lanes.submit(("webhook", id_), webhooks.deliver_due, id_)


def _autoscale(*service_ids: int) -> None:
    _lanes.submit(autoscaling.origins(*service_ids), autoscaling.autoscale, *service_ids)


# These wait for other servers, so they have a Celery queue of their own. Each only finds its lane.
OUTBOUND: dict[str, Callable[..., object]] = {
    "placement.check_gates": _check_gates,
    "placement.deliver": _deliver,
    autoscaling.TASK: _autoscale,
}


def finish_outbound() -> None:
    """A task that is cut off is sent again when its lease ends."""
    _lanes.finish(LAST_CALLS)


@shared_task(name=SCHEDULE)
def schedule() -> None:
    close_old_connections()
    if queue.run_due():
        sweep.rescheduled.set()


@shared_task(name=PATCH_HOSTS)
def patch_hosts() -> None:
    host_rollouts.run()


def _declare_outbound(name: str) -> None:
    @shared_task(name=name)
    def call_out(*args: Any) -> None:
        _sorting.submit(OUTBOUND[name], *args)


for _name in OUTBOUND:
    _declare_outbound(_name)


@signals.worker_init.connect
def _start_sweeping(**_: Any) -> None:
    notify.own_tasks[SCHEDULE] = partial(_scheduling.submit, schedule.run)
    notify.own_tasks[PATCH_HOSTS] = partial(_scheduling.submit, patch_hosts.run)
    for name, function in OUTBOUND.items():
        notify.own_tasks[name] = partial(_sorting.submit, function)
    threading.Thread(target=sweep.sweep_forever, name="sweep", daemon=True).start()
