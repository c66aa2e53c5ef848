"""Holds what a stream carries, from when it is sent until its receiver has confirmed it.

The buffers are in Redis if the installation has it, so that sender and receiver may use different
web processes. Otherwise they are in the memory of its only process.
"""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import orjson
from django.conf import settings

from placement import clock
from placement.errors import Unavailable
from placement.store import broker

CHANNEL = "berth.streams"
LIFETIME = 30  # seconds after the client's last request
MOST_BYTES = 2 * 2**20  # unconfirmed, in each direction
MOST_TAKEN = 100  # messages in one answer
NO_REDIS = "The server cannot reach Redis, which logs and commands need. Try again."

Direction = Literal["output", "input"]
PutOutcome = Literal["stored", "repeated", "full", "gone"]

listeners: list[Callable[[str], object]] = []  # in this process; each is told a `topic`


class Sender(NamedTuple):
    """How far one sender has got."""

    sequence: int = 0
    ended: bool = False
    positions: dict[str, int] = {}


class Taken(NamedTuple):
    messages: list[bytes]
    next: int
    ended: int  # how many senders have sent their last message. 0 while more messages wait


def topic(token: str, direction: Direction) -> str:
    return f"{token}.{direction}"


@dataclass
class _Queue:
    messages: deque[bytes] = field(default_factory=deque)
    dropped: int = 0
    size: int = 0
    ended: int = 0
    senders: dict[str, Sender] = field(default_factory=dict)


class InMemory:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._queues: dict[str, dict[Direction, _Queue]] = {}
        self._used_at: dict[str, float] = {}

    def create(self, token: str) -> None:
        with self._lock:
            for unused in [each for each in self._queues if not self.exists(each)]:
                del self._queues[unused], self._used_at[unused]
            self._queues[token] = {"output": _Queue(), "input": _Queue()}
            self._used_at[token] = clock.now()

    def exists(self, token: str) -> bool:
        return token in self._used_at and clock.now() < self._used_at.get(token, 0) + LIFETIME

    def keep(self, token: str) -> bool:
        """For another `LIFETIME`. False if it is gone."""
        with self._lock:
            if found := self.exists(token):
                self._used_at[token] = clock.now()
            return found

    def delete(self, token: str) -> None:
        with self._lock:
            self._queues.pop(token, None)
            self._used_at.pop(token, None)

    def sender(self, token: str, name: str) -> Sender | None:
        """Of the output. None if the stream is gone."""
        with self._lock:
            queue = self._queue(token, "output")
            return queue.senders.get(name, Sender()) if queue else None

    def put(
        self, token: str, direction: Direction, name: str, sender: Sender, message: bytes
    ) -> PutOutcome:
        with self._lock:
            queue = self._queue(token, direction)
            if not queue:
                return "gone"
            before = queue.senders.get(name, Sender())
            if before.ended or sender.sequence <= before.sequence:
                return "gone" if before.ended else "repeated"
            if message and queue.size >= MOST_BYTES and not sender.ended:
                return "full"
            queue.senders[name] = sender
            queue.ended += sender.ended
            if message:
                queue.messages.append(message)
                queue.size += len(message)
        for listener in listeners if message else ():
            listener(topic(token, direction))
        return "stored"

    def take(self, token: str, direction: Direction, after: int) -> Taken | None:
        """Drops the first `after` messages that it ever held, and gives those that follow."""
        with self._lock:
            if not (queue := self._queue(token, direction)):
                return None
            while queue.messages and queue.dropped < after:
                queue.size -= len(queue.messages.popleft())
                queue.dropped += 1
            messages = list(queue.messages)[:MOST_TAKEN]
            ended = queue.ended if len(messages) == len(queue.messages) else 0
            return Taken(messages, queue.dropped + len(messages), ended)

    def is_idle(self, token: str, direction: Direction, after: int) -> bool:
        """Whether it exists, and has no message beyond the first `after`."""
        with self._lock:
            queue = self._queue(token, direction)
            return queue is not None and queue.dropped + len(queue.messages) <= after

    def _queue(self, token: str, direction: Direction) -> _Queue | None:
        return self._queues[token][direction] if self.exists(token) else None


# KEYS are a hash with the stream's counts and senders, and the list of one direction's messages.
_PUT = """
local direction, name, sender, message, channel, topic = unpack(ARGV)
if redis.call('exists', KEYS[1]) == 0 then return 'gone' end
local field = direction .. ':' .. name
local before = cjson.decode(redis.call('hget', KEYS[1], field) or '[0, false]')
local now = cjson.decode(sender)
if before[2] then return 'gone' end
if now[1] <= before[1] then return 'repeated' end
local size = redis.call('hincrby', KEYS[1], direction .. '.size', 0)
if #message > 0 and size >= tonumber(ARGV[7]) and not now[2] then return 'full' end
redis.call('hset', KEYS[1], field, sender)
if now[2] then redis.call('hincrby', KEYS[1], direction .. '.ended', 1) end
if #message > 0 then
  redis.call('rpush', KEYS[2], message)
  redis.call('pexpire', KEYS[2], redis.call('pttl', KEYS[1]))
  redis.call('hincrby', KEYS[1], direction .. '.size', #message)
  redis.call('publish', channel, topic)
end
return 'stored'
"""
_TAKE = """
local direction, after, most = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
if redis.call('exists', KEYS[1]) == 0 then return false end
local function add(count, n) return redis.call('hincrby', KEYS[1], direction .. count, n) end
while add('.dropped', 0) < after and redis.call('llen', KEYS[2]) > 0 do
  add('.size', 0 - #redis.call('lpop', KEYS[2]))
  add('.dropped', 1)
end
local messages = redis.call('lrange', KEYS[2], 0, most - 1)
local ended = #messages == redis.call('llen', KEYS[2]) and add('.ended', 0) or 0
return {messages, add('.dropped', 0) + #messages, ended}
"""


class InRedis:
    """Its methods do what those of `InMemory` do."""

    def create(self, token: str) -> None:
        self._run(("hset", _key(token), "open", 1), ("expire", _key(token), LIFETIME))

    def exists(self, token: str) -> bool:
        return bool(self._run(("exists", _key(token)))[0])

    def keep(self, token: str) -> bool:
        return bool(self._run(*(("expire", key, LIFETIME) for key in _keys(token)))[0])

    def delete(self, token: str) -> None:
        self._run(("del", *_keys(token)))

    def sender(self, token: str, name: str) -> Sender | None:
        ((exists, stored),) = self._run(("hmget", _key(token), "open", f"output:{name}"))
        return Sender(*orjson.loads(stored or "[]")) if exists else None

    def put(
        self, token: str, direction: Direction, name: str, sender: Sender, message: bytes
    ) -> PutOutcome:
        told = name, orjson.dumps(list(sender)), message, CHANNEL, topic(token, direction)
        outcome: PutOutcome = self._script(_PUT, token, direction, *told, MOST_BYTES).decode()
        return outcome

    def take(self, token: str, direction: Direction, after: int) -> Taken | None:
        found = self._script(_TAKE, token, direction, after, MOST_TAKEN)
        return Taken(*found) if found else None

    def is_idle(self, token: str, direction: Direction, after: int) -> bool:
        (exists, dropped), waiting = self._run(
            ("hmget", _key(token), "open", f"{direction}.dropped"),
            ("llen", _key(topic(token, direction))),
        )
        return bool(exists) and int(dropped or 0) + waiting <= after

    def _script(self, script: str, token: str, direction: Direction, *arguments: Any) -> Any:
        keys = _key(token), _key(topic(token, direction))
        return self._run(("eval", script, len(keys), *keys, direction, *arguments))[0]

    def _run(self, *commands: tuple[Any, ...]) -> list[Any]:
        """In one transaction."""
        pipeline = broker.redis().pipeline()
        for name, *arguments in commands:
            pipeline.execute_command(name.upper(), *arguments)
        try:
            with broker.reaching():
                return pipeline.execute()
        except broker.Unreachable as error:
            raise Unavailable(NO_REDIS) from error


def _key(name: str) -> str:
    return f"berth.stream.{name}"


def _keys(token: str) -> list[str]:
    return [_key(token), _key(topic(token, "output")), _key(topic(token, "input"))]


_in_memory = InMemory()


def buffers() -> InMemory | InRedis:
    return InRedis() if settings.BROKER_URL else _in_memory
