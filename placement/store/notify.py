"""Wake-ups. Each only says "look at the database", so losing one costs a second at most.

They go to Redis from a thread of their own, so that no write waits for it.
"""

import threading
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress

from celery import current_app
from django.conf import settings

from placement.store import broker
from placement.store.background import Background

CHANNEL = "berth.orders"

listeners: list[Callable[[], object]] = []  # in this process, for changed orders
# A worker's own tasks by name. It runs them itself while no message can reach it.
own_tasks: dict[str, Callable[..., object]] = {}
receiving = False  # whether this process takes messages from the broker
next_commit = threading.Event()  # of this process. It is set once, and then replaced
# The thread that makes this process's passes holds the lock, and goes on while the event is set.
scheduling, passes_wanted = threading.Lock(), threading.Event()
_agents_postponed = threading.Event()

_sender = Background("sender")


def notify_waiters() -> None:
    global next_commit
    committed, next_commit = next_commit, threading.Event()
    committed.set()


def notify_scheduler() -> None:
    passes_wanted.set()
    if settings.BROKER_URL or not scheduling.locked():  # else the only worker needs no message
        send_task("placement.schedule")


def notify_host_rollouts() -> None:
    send_task("placement.patch_hosts")


def send_task(task: str, *args: Hashable) -> None:
    if not settings.BROKER_URL:
        _publish_task(task, *args)
    elif task in own_tasks and not receiving:
        own_tasks[task](*args)
    else:
        _sender.submit(_send_through_redis, task, *args)


def _send_through_redis(task: str, *args: Hashable) -> None:
    try:
        with broker.reaching():
            _publish_task(task, *args)
    except broker.Unreachable:  # the change is stored, so each worker's sweep will find it
        if task in own_tasks:
            own_tasks[task](*args)


def _publish_task(task: str, *args: Hashable) -> None:
    current_app.send_task(task, args, expires=60, ignore_result=True)


def postpone_agents() -> None:
    """They hear of their orders with the next ones, or when the scheduler has no more to do."""
    _agents_postponed.set()


def notify_postponed_agents() -> None:
    if _agents_postponed.is_set():
        notify_agents()


def notify_agents() -> None:
    _agents_postponed.clear()
    for listener in listeners:
        listener()
    if settings.BROKER_URL:
        _sender.submit(_publish_orders)


def _publish_orders() -> None:
    with suppress(broker.Unreachable), broker.reaching():
        broker.redis().publish(CHANNEL, "")


def listen_to_other_processes(channels: Mapping[str, Callable[[str], object]]) -> None:
    """Pass each channel's messages to its function. It returns if Redis fails."""
    with suppress(broker.Unreachable), broker.reaching(), broker.redis().pubsub() as channel:
        channel.subscribe(*channels)
        while listeners:
            if message := channel.get_message(ignore_subscribe_messages=True, timeout=1):
                channels[message["channel"].decode()](message["data"].decode())
