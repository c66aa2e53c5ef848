"""The only way in which the server calls another: to listed origins, following no redirect."""

import asyncio
import ssl
import threading
from concurrent.futures import Future
from functools import cache
from typing import Any

import httpx

from placement.models import Origin
from placement.outbound import lanes
from placement.spec.fields import origin_of

TIMEOUT = 10.0
ANSWER_BYTES = 2**20

Answer = tuple[int, bytes, httpx.Headers]


class CallFailed(Exception):
    """Its message names the origin but not the rest of the address, which may hold a token."""


def call(method: str, url: str, **content: Any) -> tuple[int, bytes]:
    """The answer's status and body."""
    status, body, _ = call_with_headers(method, url, **content)
    return status, body


def call_with_headers(method: str, url: str, **content: Any) -> Answer:
    origin = origin_of(url)
    if not Origin.objects.filter(url=origin).exists():
        raise CallFailed(f"{origin} is not a listed origin.")
    return exchange(method, url, _tls_context(), **content)


def exchange(method: str, url: str, tls: ssl.SSLContext, **content: Any) -> Answer:
    """Ends within `TIMEOUT`. It does not check the origin, so the address must not be a user's.

    The timeouts of httpx apply to each read, so only cancelling a coroutine limits a whole call.
    It gets a thread because closing its loop waits for a name lookup, which cannot be cancelled.
    """
    answer: Future[Answer] = Future()

    async def ask() -> None:
        try:
            answer.set_result(await _exchange(method, url, tls, **content))
        except BaseException as error:
            answer.set_exception(error)

    runner = asyncio.Runner(loop_factory=asyncio.SelectorEventLoop)
    runner.get_loop()  # made here, so that the caller hears if there are too many open files

    def run() -> None:
        with runner:
            runner.run(ask())

    threading.Thread(target=run, name="call", daemon=True).start()
    return lanes.wait_for(answer)


async def _exchange(
    method: str, url: str, tls: ssl.SSLContext, *, most_bytes: int = ANSWER_BYTES, **content: Any
) -> Answer:
    origin, body = origin_of(url), bytearray()
    try:
        async with (
            asyncio.timeout(TIMEOUT),
            httpx.AsyncClient(timeout=None, follow_redirects=False, verify=tls) as client,
            client.stream(method, url, **content) as answer,
        ):
            async for piece in answer.aiter_bytes():
                body += piece
                if len(body) > most_bytes:
                    raise CallFailed(f"The answer from {origin} is too long.")
    except TimeoutError:
        raise CallFailed(f"{origin} gave no whole answer within {TIMEOUT:g}s.") from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
        raise CallFailed(f"Could not reach {origin}: {_reason(error)}.") from None
    return answer.status_code, bytes(body), answer.headers


@cache  # loading the certificate authorities takes longer than a call
def _tls_context() -> ssl.SSLContext:
    """Trusts the system's certificate authorities, as well as the public ones that httpx brings."""
    context = httpx.create_ssl_context()
    context.load_default_certs()
    return context


def _reason(error: BaseException) -> str:
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"its certificate is not trusted ({cause.verify_message.rstrip('.')})"
        cause = cause.__cause__ or cause.__context__
    return type(error).__name__
