"""Calls the REST API. The standard library's client starts quickly, and follows no redirect."""

import http.client
import json
import re
import ssl
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from typing import IO, Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from dashboard.cli.errors import Failure, Status
from placement.agent.control.server_url import ServerUrl
from placement.agent.values import Fatal
from placement.spec import limits
from placement.spec.errors import Invalid, Problem

Json = dict[str, Any]
TIMEOUT = 600.0
PAGE = 1_000  # results of a list in one request
STATUSES = {400: Status.INVALID, 413: Status.INVALID}


class Unreachable(Failure):
    pass


class Unavailable(Unreachable):
    """The server itself answered, and its message says what it lacks, such as Redis."""


class Refusal(Failure):
    """The API's own answer."""

    def __init__(self, http_status: int, answer: dict[str, Any]) -> None:
        self.code, self.answer = answer["error"], answer
        message = answer["message"]
        if self.code == "unauthenticated":
            message += " Set BERTH_TOKEN, or unset it and run berth login."
        elif self.code == "forbidden" and "needs the role" in message:
            message += " Use a token that has it."
        super().__init__(message, STATUSES.get(http_status, Status.FAILED))


class Client:
    def __init__(self, url: str, token: str, *, insecure: bool, ca_file: str | None) -> None:
        try:
            self.server = ServerUrl(url, insecure, ca_file)
        except Fatal as error:
            raise Failure(str(error), Status.INVALID) from None
        self.url, self.token = url, token.strip()
        if not (self.token.isascii() and self.token.isprintable()):
            raise Failure("BERTH_TOKEN holds characters that no token has.", Status.INVALID)

    def get(self, path: str, **query: Any) -> Any:
        return self.call("GET", path, **query)

    def post(self, path: str, body: Any = None, **query: Any) -> Any:
        return self.call("POST", path, json.dumps(body).encode(), **query)

    def each(self, path: str, **query: Any) -> Iterator[Any]:
        """Every result of a list."""
        query = {"limit": PAGE} | query
        while True:
            page = self.get(path, **query)
            yield from page["results"]
            if not page["next"]:
                return
            # Only the cursor is taken, so the token goes nowhere but to the given server.
            query["cursor"] = dict(parse_qsl(urlsplit(page["next"]).query))["cursor"]

    def first(self, path: str, limit: int | None, **query: Any) -> list[Any]:
        """Up to `limit` results of a list, or without one all of them."""
        return list(islice(self.each(path, limit=limit or PAGE, **query), limit))

    def call(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        content_type: str = "application/json",
        **query: Any,
    ) -> Any:
        if len(body or b"") > limits.INPUT_BYTES:
            most = f"{limits.INPUT_BYTES >> 20} MiB"
            raise Failure(f"Together these are larger than {most}. Send fewer.", Status.INVALID)
        return self._request(method, path, body, {"Content-Type": content_type}, query)

    def put_file(self, path: str, file: IO[bytes], size: int, **query: Any) -> Any:
        headers = {"Content-Type": "application/octet-stream", "Content-Length": str(size)}
        return self._request("PUT", path, iter(partial(file.read, 2**20), b""), headers, query)

    def _request(
        self,
        method: str,
        path: str,
        body: bytes | Iterator[bytes] | None,
        headers: dict[str, str],
        query: dict[str, Any],
    ) -> Any:
        given = {name: value for name, value in query.items() if value is not None}
        base = server_of(urlsplit(self.url).path)
        target = f"{quote(base)}/api/v1/{path}?{urlencode(given, doseq=True, errors='replace')}"
        headers["Accept"] = "application/json"
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        try:
            with closing(self._connection()) as connection:
                # A server that refuses a large body may close before it has read all of it.
                with suppress(BrokenPipeError):
                    connection.request(method, target, body, headers)
                response = connection.getresponse()
                content = response.read()
        except ssl.SSLCertVerificationError as error:
            raise Failure(
                f"Cannot verify {self.url}: {error.verify_message}. Give its certificate "
                "authority with --ca-file, or pass --insecure."
            ) from None
        except (OSError, UnicodeError, http.client.HTTPException) as error:
            reason = getattr(error, "strerror", None) or error
            raise Unreachable(
                f"Cannot reach {self.url}: {reason}. Is the server running, and is BERTH_URL right?"
            ) from None
        return self._read(response, content)

    def _connection(self) -> http.client.HTTPConnection:
        host, port, tls = self.server.host, self.server.port, self.server.tls
        if tls:
            return http.client.HTTPSConnection(host, port, timeout=TIMEOUT, context=tls)
        return http.client.HTTPConnection(host, port, timeout=TIMEOUT)

    def _read(self, response: http.client.HTTPResponse, content: bytes) -> Any:
        status = response.status
        if 300 <= status < 400:
            raise Failure(
                f"{self.url} redirects to {response.getheader('Location')}, and berth follows no "
                "redirect. Set BERTH_URL to the server's own address."
            )
        try:
            answer = json.loads(content)
        except ValueError:
            answer = None
        if status < 300 and isinstance(answer, dict | list):
            return answer
        is_refusal = isinstance(answer, dict) and answer.keys() >= {"error", "message", "problems"}
        if status == 503 and is_refusal:
            raise Unavailable(answer["message"])
        if status in (502, 503, 504):
            raise Unreachable(f"{self.url} is not available (HTTP {status}). Try again.")
        if is_refusal:
            problems = [Problem(**each) for each in answer["problems"]]
            raise Invalid(*problems) if problems else Refusal(status, answer)
        if status == 413:
            raise Failure(
                f"A proxy in front of {self.url} refuses a request of this size. Raise its limit, "
                "which in nginx is client_max_body_size."
            )
        advice = "See the server's log." if status >= 500 else "Is BERTH_URL a Berth server?"
        raise Failure(f"{self.url} gave an unexpected answer (HTTP {status}). {advice}")


def segment(name: str) -> str:
    """A name as one part of a path, so that it cannot stand for another route."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name):
        hint = " Give a project with --project." if "/" in name else ""
        raise Failure(f'"{name}" is not a name.{hint}', Status.INVALID)
    return name


def server_of(url: str) -> str:
    """The server's own address, from one that may end with the API's path."""
    return url.rstrip("/").removesuffix("/api/v1")
