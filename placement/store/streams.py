"""Opening and closing streams. A stream joins one client to the agents of some hosts.

Each agent finds its request in its orders, and sends its output to the stream's buffer.
"""

import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import orjson
from django.conf import settings
from django.db import transaction

from placement import clock
from placement.access.actors import Actor
from placement.errors import Conflict, Unavailable
from placement.models import Host, Stream, StreamHost
from placement.store import bulk
from placement.store.buffers import Sender, buffers
from placement.store.writing import Write, writing

FEATURE = "streams"
NEW_FOR = 5.0
MOST_OPEN = 50  # for each user or token

Json = dict[str, Any]


def require_buffers() -> None:
    """Raises `Unavailable` if Redis does not answer. Call it before the write that opens a stream,
    since no write may wait for Redis."""
    buffers().exists("")


def open_stream(
    write: Write, *, project: str, role: str, requests: Mapping[int, Json], **more: Any
) -> Stream:
    """For the write's actor, who has this role. `requests` is by the host's id."""
    require_orders(write)
    owner = owner_name(write.actor)
    if Stream.objects.filter(owner=owner).count() >= MOST_OPEN:
        raise Conflict(f"You already have {MOST_OPEN} logs or commands open. Close one first.")
    token = secrets.token_hex(16)
    _outside_the_lock(partial(buffers().create, token))
    stream = Stream.objects.create(
        token=token, owner=owner, project=project, role=role, opened_at=write.now, **more
    )
    add_hosts(write, stream, requests)
    return stream


def require_orders(write: Write) -> None:
    if write.installation.restored:
        raise Conflict("After a restore, hosts get no orders until `berth scheduling --resume`.")


def add_hosts(write: Write, stream: Stream, requests: Mapping[int, Json]) -> None:
    hosts = bulk.select(
        Host.objects.filter(id__in=bulk.among(requests)),
        *("id", "name", "agent__features", "agent__reachable"),
    )
    rows = [(stream.id, id_, name, requests[id_]) for id_, name, *_ in hosts]
    bulk.insert(StreamHost, ("stream_id", "host_id", "host_name", "request"), rows)
    write.stamp(Stream)
    write.send_orders(id_ for id_, _, features, _ in hosts if FEATURE in (features or ()))
    for _, name, features, reachable in hosts:
        if obstacle := why_no_stream(name, features, reachable):
            # A silent host that returns can still be followed.
            for_good = FEATURE not in (features or ())
            _outside_the_lock(partial(give_up_on, stream, name, obstacle, for_good=for_good))


def _outside_the_lock(work: Callable[[], None]) -> None:
    """No write may wait for Redis. If it is down, the stream's reader is told so."""

    def attempt() -> None:
        with suppress(Unavailable):
            work()

    if settings.BROKER_URL:
        transaction.on_commit(attempt)
    else:
        work()


def is_new(opened_at: float) -> bool:
    """Whether its buffer may be missing only because it is still being made."""
    return clock.now() < opened_at + NEW_FOR


def why_no_stream(host: str, features: Sequence[str] | None, reachable: bool | None) -> str:
    """`features` is None if the host has no agent."""
    if features is None:
        return f"{host} has no agent."
    if FEATURE not in features:
        return f"The agent of {host} is too old for this. Upgrade it."
    return "" if reachable else f"{host} is silent."


def give_up_on(stream: Stream, host: str, reason: str, *, for_good: bool = False) -> None:
    """Tell the reader, once. A stream that follows a service goes on waiting for the host."""
    ends = for_good or not stream.service_id
    frame = {"type": "end" if ends else "note", "text": reason}
    name, sender = (host, Sender(2**48, ended=True)) if ends else (f"note {host}", Sender(1))
    buffers().put(stream.token, "output", name, sender, encode(host, [frame]))


def encode(host: str, frames: Sequence[Json]) -> bytes:
    return orjson.dumps([frame | {"host": host} for frame in frames]) if frames else b""


def decode(messages: Sequence[bytes]) -> list[Json]:
    return [frame for message in messages for frame in orjson.loads(message)]


def owner_name(actor: Actor) -> str:
    if actor.token:
        return f"token {actor.token.pk}"
    return f"user {actor.user.pk}" if actor.user else actor.name


def close(streams: Sequence[Stream]) -> None:
    with writing() as write:
        hosts = StreamHost.objects.filter(stream__in=streams)
        write.send_orders(bulk.column(hosts, "host_id"))
        Stream.objects.filter(id__in=[each.id for each in streams]).delete()
    for stream in streams:
        buffers().delete(stream.token)


def close_abandoned() -> None:
    with suppress(Unavailable):
        older = (each for each in Stream.objects.all() if not is_new(each.opened_at))
        if gone := [each for each in older if not buffers().exists(each.token)]:
            close(gone)
