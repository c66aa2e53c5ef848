"""A program that copies what a URL holds to its standard output. It reads its order as JSON.

The agent runs it for each download, because `urllib` would cost the agent 2 MiB for good. It is
run from its text, and so imports nothing of the agent's.
"""

from __future__ import annotations

import base64
import http.client
import ipaddress
import json
import os
import signal
import ssl
import sys
import urllib.error
import urllib.request
from typing import Any
from urllib.parse import quote, unquote, urlsplit

_HEADERS = {"User-Agent": "berth-agent"}


class _Redirects(urllib.request.HTTPRedirectHandler):
    """The login and the headers go only to the origin that the artifact names."""

    def redirect_request(self, request: urllib.request.Request, *answer: Any) -> Any:
        url = answer[-1]
        if urlsplit(url).scheme not in ("http", "https"):
            raise ValueError("it redirects to something other than http or https")
        same_origin = _origin(url) == _origin(request.full_url)
        return urllib.request.Request(url, headers=request.headers if same_origin else _HEADERS)


class _Proxies(urllib.request.ProxyHandler):
    """No proxy is used for loopback."""

    def proxy_open(self, request: urllib.request.Request, proxy: str, kind: str) -> Any:
        host = urlsplit(request.full_url).hostname or ""
        try:
            is_direct = ipaddress.ip_address(host).is_loopback
        except ValueError:
            is_direct = host == "localhost"
        return None if is_direct else super().proxy_open(request, proxy, kind)


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def _request(url: str, headers: dict[str, str]) -> urllib.request.Request:
    parts = urlsplit(url)
    login, _, authority = parts.netloc.rpartition("@")
    parts = parts._replace(netloc=authority, path=quote(parts.path, safe="%/:@!$&'()*+,;=~"))
    request = urllib.request.Request(parts.geturl(), headers=_HEADERS)
    if login:
        secret = base64.b64encode(unquote(login).encode()).decode()
        request.add_header("Authorization", f"Basic {secret}")
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()):
            raise ValueError(f"the value of the header {name} is not one line of ASCII text")
        request.add_header(name, value)
    return request


def _secure(insecure: bool = False, ca_file: str | None = None) -> urllib.request.HTTPSHandler:
    context = ssl.create_default_context()
    if ca_file:
        context.load_verify_locations(ca_file)
    if insecure:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return urllib.request.HTTPSHandler(context=context)


def _copy(
    url: str,
    headers: dict[str, str],
    tls: dict[str, Any],
    most_bytes: int,
    step_bytes: int,
    step_seconds: float,
) -> None:
    """`SIGALRM` ends the program if a step takes too long.

    The socket's timeout is not enough, because every single byte starts it afresh.
    """
    signal.setitimer(signal.ITIMER_REAL, step_seconds)
    opener, size = urllib.request.build_opener(_Redirects, _Proxies, _secure(**tls)), 0
    with opener.open(_request(url, headers), timeout=30) as response:
        while data := response.read(step_bytes):
            signal.setitimer(signal.ITIMER_REAL, step_seconds)
            size += len(data)
            if size + (response.length or 0) > most_bytes:
                raise ValueError(f"it is above {most_bytes >> 30} GiB")
            sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        if response.length:
            raise ConnectionError("the download was cut short")


def main() -> int:
    """A problem goes to standard error. `EX_DATAERR` says that another try would not help."""
    try:
        _copy(**json.load(sys.stdin))
    except (OSError, http.client.HTTPException) as error:
        print(error.reason if type(error) is urllib.error.URLError else error, file=sys.stderr)
        return os.EX_TEMPFAIL
    except ValueError as error:
        print(error, file=sys.stderr)
        return os.EX_DATAERR
    return os.EX_OK


if __name__ == "__main__":
    sys.exit(main())
