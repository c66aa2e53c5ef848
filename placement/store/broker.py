"""This process's connection to Redis, which may be down or hung at any time."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from time import monotonic
from typing import TYPE_CHECKING, Any

from django.conf import settings
from kombu.exceptions import OperationalError
from kombu.utils.url import parse_url

if TYPE_CHECKING:  # the client takes 7 MB, which a server without Redis is spared
    from redis import Redis

TIMEOUTS = {"socket_connect_timeout": 2, "socket_timeout": 2}
SENTINEL_PORT = 26379
RETRY_AFTER = 5.0  # seconds for which nobody waits for a Redis that has just failed

log = logging.getLogger(__name__)
_failed_at = -RETRY_AFTER


class Unreachable(Exception):
    pass


@contextmanager
def reaching() -> Iterator[None]:
    """Wraps a use of Redis. It raises Unreachable if that fails, or at once if one just has."""
    from redis import RedisError

    global _failed_at
    if monotonic() < _failed_at + RETRY_AFTER:
        raise Unreachable("Redis has just failed.")
    try:
        yield
    except (RedisError, OperationalError) as error:
        _failed_at = monotonic()
        log.warning("Could not reach Redis: %s", error)
        raise Unreachable(str(error)) from error


@cache
def redis() -> "Redis":
    from redis import Redis, Sentinel
    from redis.backoff import NoBackoff
    from redis.retry import Retry

    options: dict[str, Any] = {
        **TIMEOUTS,
        "health_check_interval": 5,
        "retry": Retry(NoBackoff(), 0),
    }
    if not settings.BROKER_URL.startswith("sentinel://"):
        return Redis.from_url(settings.BROKER_URL, **options)
    urls = [parse_url(url) for url in settings.BROKER_URL.split(";")]
    addresses = [(url["hostname"], url["port"] or SENTINEL_PORT) for url in urls]
    master: Redis = Sentinel(addresses, sentinel_kwargs=options).master_for(
        settings.BROKER_MASTER,
        db=int(urls[0]["virtual_host"] or 0),
        username=urls[0]["userid"],
        password=urls[0]["password"],
        **options,
    )
    return master
