"""The only way in which the server calls another: to listed origins, following no redirect."""

import ssl
from functools import cache
from time import monotonic
from typing import Any

import httpx

from placement.models import Origin
from placement.spec.fields import origin_of

TIMEOUT = 10.0
ANSWER_BYTES = 2**20


class CallFailed(Exception):
    """Its message names the origin but not the rest of the address, which may hold a token."""


def call(method: str, url: str, **content: Any) -> tuple[int, bytes]:
    """The answer's status and body."""
    status, body, _ = call_with_headers(method, url, **content)
    return status, body


def call_with_headers(
    method: str, url: str, *, most_bytes: int = ANSWER_BYTES, **content: Any
) -> tuple[int, bytes, httpx.Headers]:
    origin = origin_of(url)
    if not Origin.objects.filter(url=origin).exists():
        raise CallFailed(f"{origin} is not a listed origin.")
    body, give_up = bytearray(), monotonic() + TIMEOUT
    try:
        with httpx.stream(
            method, url, timeout=TIMEOUT, follow_redirects=False, verify=_tls_context(), **content
        ) as answer:
            for piece in answer.iter_bytes():
                body += piece
                if len(body) > most_bytes or monotonic() > give_up:
                    raise CallFailed(f"The answer from {origin} is too long or too slow.")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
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
