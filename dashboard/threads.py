"""The threads that Django runs on. Each kind of request has its own, so none crowds out another."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from typing import Any

from a2wsgi import WSGIMiddleware

from placement.store.turns import foreground, give_way, urgent

Scope = dict[str, Any]
Wsgi = Callable[[Any, Any], Iterable[bytes]]

PATIENCE = 30.0  # seconds that a body may stand still, since it holds a thread meanwhile
DISCOVERY = "/api/v1/discovery/"
ESSENTIAL = (DISCOVERY, "/healthz", "/readyz")
# After redrawing an open page, a thread rests for this many times the CPU time that it took. The
# two threads together then use at most a quarter of a core, however many pages are open.
REST, LONGEST_REST = 7, 1.0


class Threads:
    """They are long-lived and keep their database connections, which Django's own cannot."""

    def __init__(self, django: Wsgi) -> None:
        def pool(application: Wsgi, workers: int) -> Any:
            return WSGIMiddleware(application, workers=workers)

        django = _unless_abandoned(django)
        self.essential, self.others = pool(_discovery_first(django), 4), pool(django, 16)
        self.polls = pool(_resting(django), 2)

    async def __call__(self, scope: Scope, receive: Any, send: Any) -> None:
        headers, pool = dict(scope["headers"]), self.others
        if scope["method"] != "GET" or headers.keys() & {b"content-length", b"transfer-encoding"}:
            return await pool(scope, partial(_unless_stalled, receive), send)
        if scope["path"].startswith(ESSENTIAL):
            pool = self.essential
        elif b"berth-stamp" in headers:
            pool = self.polls
        client_gone = asyncio.create_task(_disconnection(receive))
        try:
            with foreground() if pool is self.essential else nullcontext():
                await pool(scope | {"client_gone": client_gone}, receive, send)
        finally:
            client_gone.cancel()


async def _disconnection(receive: Any) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def _unless_stalled(receive: Any) -> Any:
    """A body that is cut short must fail, or the part that came could be taken for the whole."""
    event = await asyncio.wait_for(receive(), PATIENCE)
    if event["type"] == "http.disconnect":
        raise ConnectionResetError
    return event


def _unless_abandoned(application: Wsgi) -> Wsgi:
    def serve(environ: Any, start_response: Any) -> Iterable[bytes]:
        if (gone := environ["asgi.scope"].get("client_gone")) and gone.done():
            start_response("408 Request Timeout", [])
            return []
        return application(environ, start_response)

    return serve


def _discovery_first(application: Wsgi) -> Wsgi:
    def serve(environ: Any, start_response: Any) -> Iterable[bytes]:
        with urgent() if environ["PATH_INFO"].startswith(DISCOVERY) else nullcontext():
            return application(environ, start_response)

    return serve


def _resting(application: Wsgi) -> Wsgi:
    thread = threading.local()

    def serve(environ: Any, start_response: Any) -> Iterable[bytes]:
        time.sleep(max(0, getattr(thread, "rests_until", 0) - time.monotonic()))
        give_way()
        began = time.thread_time()
        response = application(environ, start_response)
        rest = min(REST * (time.thread_time() - began), LONGEST_REST)
        thread.rests_until = time.monotonic() + rest
        return response

    return serve
