"""A client's side of a stream: reading its output, giving it input, and closing it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from placement import clock
from placement.access.actors import Actor
from placement.errors import NotFound
from placement.models import Agent, Host, Instance, Service, Stream
from placement.spec.streams import InputFrame
from placement.store import bulk, streams
from placement.store.buffers import Sender, buffers
from placement.store.writing import writing

ANSWER_WITHIN = 10.0  # seconds for a host to take up its request
ENDED = "The stream has ended, or is not yours."


class Output(NamedTuple):
    frames: list[dict[str, Any]]
    next: int
    done: bool


def read(*, actor: Actor, token: str, after: int) -> Output:
    """Reading from `after` on confirms what came before, which is then dropped."""
    stream = _own(actor, token)
    # The checks below run at most once a second, however often clients read: the buffer stores
    # each sequence number only once, and this one is the current second.
    if buffers().put(token, "output", "the clock", Sender(int(clock.now())), b"") == "stored":
        _follow_service(stream)
        _give_up_on_silent_hosts(stream)
    if not (taken := buffers().take(token, "output", after)):
        raise NotFound(ENDED)
    done = not stream.service_id and taken.ended >= stream.hosts.count()
    return Output(streams.decode(taken.messages), taken.next, done)


def send(*, actor: Actor, token: str, sequence: int, frames: Sequence[InputFrame]) -> bool:
    """False if there is no room yet. Sending the same `sequence` again is harmless."""
    _own(actor, token)
    if not frames:
        return True
    message = orjson.dumps([frame.model_dump() for frame in frames])
    return buffers().put(token, "input", "client", Sender(sequence), message) != "full"


def close(*, actor: Actor, token: str) -> None:
    streams.close([_own(actor, token)])


def _own(actor: Actor, token: str) -> Stream:
    stream = Stream.objects.filter(token=token, owner=streams.owner_name(actor)).first()
    if stream:
        actor.require(stream.role, stream.project)
    if not stream or not buffers().keep(token):
        raise NotFound(ENDED)
    return stream


def _follow_service(stream: Stream) -> None:
    if not stream.service_id:
        return
    if not Service.objects.filter(id=stream.service_id).exists():
        streams.close([stream])
        return
    placed = Instance.objects.filter(service_id=stream.service_id).exclude(start="")
    elsewhere = placed.exclude(host_id__in=stream.hosts.values("host_id"))
    if elsewhere.exists():
        with writing() as write:
            if Stream.objects.filter(id=stream.id).exists():
                hosts = bulk.column(elsewhere, "host_id")
                streams.add_hosts(write, stream, dict.fromkeys(hosts, stream.request))


def _give_up_on_silent_hosts(stream: Stream) -> None:
    heard = Agent.of_hosts().filter(reachable=True).values("host_id")
    for host in bulk.column(stream.hosts.exclude(host_id__in=heard), "host_name"):
        streams.give_up_on(stream, host, f"{host} is silent.")
    if stream.service_id or clock.now() < stream.opened_at + ANSWER_WITHIN:
        return
    for host in bulk.column(stream.hosts.all(), "host_name"):
        if buffers().sender(stream.token, host) == Sender():
            streams.give_up_on(stream, host, f"{host} did not answer within {ANSWER_WITHIN:g}s.")


def why_no_stream(host: Host) -> str:
    """Empty if its agent can send one."""
    features = host.joined.features if host.joined else None
    return streams.why_no_stream(host.name, features, host.reachable)
