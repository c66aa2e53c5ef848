"""One call of `grpc.health.v1.Health/Check`, on an HTTP/2 connection (RFC 9113) of its own."""

from __future__ import annotations

import asyncio
import io
import struct
from typing import NamedTuple
from urllib.parse import unquote

from ..values import Failure
from . import hpack

MOST_BYTES = 2**15  # of all frames together. It is below the window, so flow control never applies
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, RST_STREAM, SETTINGS, PING, GOAWAY, CONTINUATION = 0, 1, 3, 4, 6, 7, 9
ACK, END_STREAM, END_HEADERS, PADDED, PRIORITY = 0x1, 0x1, 0x4, 0x8, 0x20
CONNECTION, CALL = 0, 1  # the ids of the streams
NO_PUSH = struct.pack(">HI", 2, 0)
HEAD_SIZE = 9

OK, NOT_FOUND, UNIMPLEMENTED = "0", "5", "12"
SERVING = 1
STATUSES = {0: "UNKNOWN", 2: "NOT_SERVING", 3: "SERVICE_UNKNOWN"}


class Frame(NamedTuple):
    kind: int
    flags: int
    stream: int
    payload: bytes

    def __bytes__(self) -> bytes:
        size = len(self.payload).to_bytes(3, "big")
        return size + struct.pack(">BBI", self.kind, self.flags, self.stream) + self.payload

    @property
    def content(self) -> bytes:
        """The payload without its padding and its priority."""
        source = io.BytesIO(self.payload)
        padding = hpack.read_exactly(source, 1)[0] if self.flags & PADDED else 0
        if self.kind == HEADERS and self.flags & PRIORITY:
            hpack.read_exactly(source, 5)
        if padding > len(rest := source.read()):
            raise ValueError("a frame is shorter than its padding")
        return rest[: len(rest) - padding]


class Call:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer
        self.received = 0  # bytes

    async def check(self, service: str, host: str, tls: bool) -> None:
        """Fails unless the answer is SERVING. An empty `service` stands for the whole server."""
        self.writer.write(_request(service, host, tls))
        try:
            headers, body = await self._answer()
            self._send(Frame(GOAWAY, 0, CONNECTION, bytes(8)))
            _judge(service, headers, body)
        except (asyncio.IncompleteReadError, ConnectionError):
            if self.received:
                raise Failure("the gRPC server hung up before it answered") from None
            hint = "" if tls else ". If it needs TLS, give the check `tls: true`"
            raise Failure(f"the server hung up without speaking HTTP/2{hint}") from None
        except ValueError as error:
            raise Failure(f"the gRPC answer cannot be read: {error}") from None

    async def _answer(self) -> tuple[dict[str, str], bytes]:
        """The headers together with the trailers, and the body."""
        blocks, body, ended, in_block = b"", b"", False, False
        while in_block or not ended:
            frame = await self._read()
            if frame.stream == CONNECTION:
                self._follow_connection(frame)
            elif frame.stream != CALL:
                raise ValueError("a frame belongs to no call")
            elif frame.kind == RST_STREAM:
                code = int.from_bytes(frame.payload[:4], "big")
                raise Failure(f"the gRPC server reset the call, with HTTP/2 error {code}")
            elif frame.kind == DATA:
                body, ended = body + frame.content, bool(frame.flags & END_STREAM)
            elif frame.kind == HEADERS:
                blocks, ended = blocks + frame.content, bool(frame.flags & END_STREAM)
                in_block = not frame.flags & END_HEADERS
            elif frame.kind == CONTINUATION:
                blocks, in_block = blocks + frame.payload, not frame.flags & END_HEADERS
        return hpack.decode(blocks), body

    def _follow_connection(self, frame: Frame) -> None:
        if frame.kind in (SETTINGS, PING) and not frame.flags & ACK:
            echo = frame.payload if frame.kind == PING else b""
            self._send(Frame(frame.kind, ACK, CONNECTION, echo))
        # A server that is shutting down still answers the calls up to the id that it names.
        if frame.kind == GOAWAY and int.from_bytes(frame.payload[:4], "big") < CALL:
            code = int.from_bytes(frame.payload[4:8], "big")
            raise Failure(f"the gRPC server refused the call, with HTTP/2 error {code}")

    async def _read(self) -> Frame:
        head = await self.reader.readexactly(HEAD_SIZE)
        size, (kind, flags, stream) = int.from_bytes(head[:3], "big"), struct.unpack(">3xBBI", head)
        stream &= 2**31 - 1  # the first bit is reserved
        if not self.received and (kind, stream) != (SETTINGS, CONNECTION):
            raise Failure("the answer is not HTTP/2, which gRPC needs")
        self.received += HEAD_SIZE + size
        if self.received > MOST_BYTES:
            raise ValueError(f"it is larger than {MOST_BYTES >> 10} KiB")
        return Frame(kind, flags, stream, await self.reader.readexactly(size))

    def _send(self, frame: Frame) -> None:
        if not self.writer.is_closing():  # or asyncio would log a warning
            self.writer.write(bytes(frame))


def _request(service: str, host: str, tls: bool) -> bytes:
    headers = {
        ":method": "POST",
        ":scheme": "https" if tls else "http",
        ":path": "/grpc.health.v1.Health/Check",
        ":authority": host,
        "te": "trailers",
        "content-type": "application/grpc",
        "user-agent": "berth-agent",
    }
    name = service.encode()
    message = b"\x0a" + hpack.varint(len(name)) + name if name else b""  # field 1, of text
    frames = (
        Frame(SETTINGS, 0, CONNECTION, NO_PUSH),
        Frame(HEADERS, END_HEADERS, CALL, hpack.encode(headers)),
        Frame(DATA, END_STREAM, CALL, _prefix(message) + message),
    )
    return PREFACE + b"".join(map(bytes, frames))


def _prefix(message: bytes) -> bytes:
    """Says that the message is not compressed, and how long it is."""
    return struct.pack(">BI", 0, len(message))


def _judge(service: str, headers: dict[str, str], body: bytes) -> None:
    code = headers.get("grpc-status")
    subject = f'the gRPC service "{service}"' if service else "the gRPC server"
    if code is None:
        status = _shown(headers.get(":status", "unknown"))
        raise Failure(f"the answer is HTTP/2 with status {status}, but not gRPC")
    if code == UNIMPLEMENTED:
        raise Failure("the gRPC server has no health service (grpc.health.v1.Health)")
    if code == NOT_FOUND:
        asked = f'the service "{service}"' if service else "the whole server; give `grpc_service`"
        raise Failure(f"the gRPC health service does not know {asked}")
    if code != OK:
        detail = _shown(unquote(headers.get("grpc-message", "")))
        raise Failure(f"the gRPC call failed with status {_shown(code)}{detail and ': '}{detail}")
    if body[:5] != _prefix(body[5:]):
        raise ValueError("it is not one uncompressed message")
    if (serving := _serving_status(body[5:])) != SERVING:
        raise Failure(f"{subject} is {STATUSES.get(serving, f'in state {serving}')}")


def _serving_status(message: bytes) -> int:
    """Field 1 of a HealthCheckResponse. Any fields that a later version adds are skipped."""
    source, status = io.BytesIO(message), 0
    while source.tell() < len(message):
        field, wire_type = divmod(hpack.read_varint(source), 8)
        if wire_type == 0:
            number = hpack.read_varint(source)
            status = number if field == 1 else status
        elif wire_type == 2:
            hpack.read_exactly(source, hpack.read_varint(source))
        elif wire_type in (1, 5):
            hpack.read_exactly(source, 8 if wire_type == 1 else 4)
        else:
            raise ValueError("a field is of an unknown type")
    return status


def _shown(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text[:200])
