"""Once a second each worker sends a task for whatever is due, so no lost message matters."""

import logging
import threading
from time import monotonic

from django.db import close_old_connections

from placement import clock
from placement.agent_api import logs, silence
from placement.operations import token_expiry
from placement.outbound import webhooks
from placement.scheduler import autoscaling, held_stops, proxies, pruning, queue, stalls
from placement.store import cache, host_rollouts, notify, streams, timers

PERIOD = 1.0
PRUNE_PERIOD = 600.0

log = logging.getLogger(__name__)
rescheduled = threading.Event()  # a pass may have set an earlier time than the sweep knows


def sweep_forever() -> None:
    next_round, next_pruning = 0.0, monotonic() + PRUNE_PERIOD / 10
    worker_heartbeat = stalls.WorkerHeartbeat()
    while True:
        wait = PERIOD
        try:
            close_old_connections()
            if monotonic() >= next_round:
                next_round = monotonic() + PERIOD
                timers.keep_time()
                worker_heartbeat.record()
                run_periodic_checks()
                with cache.latest() as cached:  # so that no request or pass has much to catch up on
                    cached.fleet.hosts.prepare()
            if monotonic() >= next_pruning:
                next_pruning = monotonic() + PRUNE_PERIOD
                token_expiry.announce_expiring()
                pruning.prune()
            wait = _notify_if_due()
        except Exception:
            log.exception("The sweep failed, and will be tried again.")
        rescheduled.wait(wait)
        rescheduled.clear()


def run_periodic_checks() -> None:
    silence.notice_silence()
    proxies.confirm()
    held_stops.release()
    autoscaling.send_due()
    logs.stop_unread_tails()
    if host_rollouts.under_way():
        notify.notify_host_rollouts()
    streams.close_abandoned()
    if webhooks.due().exists():
        notify.send_task("placement.deliver")


def _notify_if_due() -> float:
    """Returns the seconds until the next look."""
    due = queue.next_due()
    if due is not None and due <= clock.now():
        notify.notify_scheduler()
        return PERIOD
    return PERIOD if due is None else min(due - clock.now(), PERIOD)
