"""The agent's client and the server's replies, over socket pairs and on a simulated clock."""

import asyncio
import contextlib
import selectors
import socket
from functools import partial

import pytest

from dashboard.sync.reply import Reply
from placement.agent.control.client import Connection, Refused, Server

ANSWER = b'{"server": "x", "message": "No"}'
NEVER = 3600


class Clock(selectors.DefaultSelector):
    """Skips the time for which the event loop would sleep."""

    now = 0.0

    def select(self, timeout=None):
        if not (events := super().select(0)):
            self.now += timeout
        return events


async def send_as_http(write, message):
    if message["type"] == "http.response.start":
        headers = dict(message["headers"])
        if b"content-length" not in headers:
            headers[b"transfer-encoding"] = b"chunked"
        lines = [b"HTTP/1.1 %d" % message["status"], *map(b": ".join, headers.items())]
        write(b"\r\n".join(lines) + b"\r\n\r\n")
    elif (body := message["body"]).startswith(b"{"):
        write(body)
    else:
        write(
            b"%x\r\n%s\r\n" % (len(body), body) + (b"" if "more_body" in message else b"0\r\n\r\n")
        )


async def live(write, seconds, status=200, keep_alive=True):
    reply = Reply(partial(send_as_http, write), keep_alive=keep_alive)
    try:
        await asyncio.sleep(seconds)
    finally:
        reply.stop_keep_alives()
    await reply.send(status, b"application/json", ANSWER)


def takes(seconds, **options):
    return partial(live, seconds=seconds, **options)


def buffered(seconds):
    async def serve(write):
        parts = []
        await live(parts.append, seconds)
        write(b"".join(parts))

    return serve


def paused_after(seconds):
    async def serve(write):
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(live(write, NEVER), seconds)

    return serve


def cut_off_after(seconds):
    """As nginx does to an answer that stands still."""

    async def serve(write):
        await paused_after(seconds)(write)
        write.__self__.close()

    return serve


def drips(pause):
    async def serve(write):
        write(b"HTTP/1.1 200\r\nContent-Length: %d\r\n\r\n" % len(ANSWER))
        for byte in ANSWER:
            await asyncio.sleep(pause)
            write(bytes([byte]))

    return serve


def run(work):
    clock = Clock()
    loop = asyncio.SelectorEventLoop(clock)
    loop.time = lambda: clock.now
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(work)


async def converse(servers):
    """Posts until each of the servers has had a request. Gives what happened, and when."""
    servers, story, tasks, writers = list(servers), [], [], []

    def note(what):
        story.append((round(asyncio.get_running_loop().time()), what))

    async def serve(reader, writer):
        with contextlib.suppress(EOFError, OSError):
            while await reader.readuntil(b"{}"):
                note("asked")
                await servers.pop(0)(writer.write)

    async def connect():
        near, far = socket.socketpair()
        reader, writer = await asyncio.open_connection(sock=far)
        writers.append(writer)
        tasks.append(asyncio.create_task(serve(reader, writer)))
        reader, writer = await asyncio.open_connection(sock=near)
        writer.get_extra_info = lambda _: ["127.0.0.1"]
        return reader, writer

    with contextlib.closing(Connection(Server("http://127.0.0.1"))) as connection:
        connection._connect = connect
        while servers:
            try:
                await connection.post("orders", "token", b"{}")
                note(200)
            except Refused as refusal:
                note(refusal.status)
            except TimeoutError:
                note("timeout")
    for writer in writers:
        writer.close()
    return story


@pytest.mark.parametrize(
    ("servers", "asked", "ends"),
    [
        pytest.param([takes(15)] * 2, [0, 15], [(15, 200), (30, 200)], id="idle"),
        pytest.param([takes(29)], [0], [(29, 200)], id="a slow server is asked once"),
        pytest.param([takes(1, status=409)], [0], [(1, 409)], id="an early refusal"),
        pytest.param([takes(15, status=503)], [0], [(15, 503)], id="a late refusal"),
        pytest.param([paused_after(1), takes(0)], [0, 9], [(9, 200)], id="paused before the head"),
        pytest.param([paused_after(9), takes(0)], [0, 17], [(17, 200)], id="paused in the body"),
        pytest.param(
            [paused_after(1), takes(0)] * 2, [0, 9, 9, 18], [(9, 200), (18, 200)], id="paused twice"
        ),
        pytest.param(
            [paused_after(1)] * 3,
            [0, 9, 39],
            [(39, "timeout"), (69, "timeout")],
            id="silence that lasts gets one early repeat",
        ),
        pytest.param(
            [buffered(15)] * 4,
            [0, 9, 24, 39],
            [(24, 200), (39, 200), (54, 200)],
            id="a balancer that buffers gets one repeat",
        ),
        pytest.param(
            [takes(15, keep_alive=False)] * 3,
            [0, 9, 24],
            [(24, 200), (39, 200)],
            id="a server without keep-alives",
        ),
        pytest.param(
            [takes(0), cut_off_after(19), paused_after(1), takes(15)],
            [0, 0, 19, 28],
            [(0, 200), (43, 200)],
            id="cut off, and then sent to the paused process again",
        ),
        pytest.param([drips(0.5)], [0], [(16, 200)], id="a slow line"),
        pytest.param([drips(5)], [0], [(30, "timeout")], id="dripping has an end"),
        pytest.param([takes(NEVER)], [0], [(30, "timeout")], id="keep-alives have an end"),
    ],
)
def test_when_the_agent_asks_again(servers, asked, ends):
    story = run(converse(servers))

    assert [at for at, what in story if what == "asked"] == asked
    assert [(at, what) for at, what in story if what != "asked"] == ends


@pytest.mark.parametrize(
    ("seconds", "keep_alive", "writes"),
    [
        pytest.param(3, True, 2, id="ready in time"),
        pytest.param(15, False, 2, id="not asked for"),
        pytest.param(15, True, 4, id="an idle poll"),
    ],
)
def test_how_many_writes_an_answer_takes(seconds, keep_alive, writes):
    written = []

    async def answer_and_idle():
        await live(written.append, seconds, keep_alive=keep_alive)
        await asyncio.sleep(NEVER)

    run(answer_and_idle())

    assert len(written) == writes
