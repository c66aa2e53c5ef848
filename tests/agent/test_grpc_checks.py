"""The gRPC check, against a real gRPC server and against servers that answer something else."""

import asyncio
import contextlib
import socket
import struct
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc_health.v1 import health, health_pb2_grpc

from placement.agent.bundle import zipapp_bytes
from placement.agent.runtimes import hpack
from placement.agent.runtimes.probes import Probe
from placement.agent.tasks import first
from placement.agent.values import START_ERRORS
from tests.agent.harness import revision, self_signed
from tests.agent.test_checks import site
from tests.processes import GRPC_SERVER
from tests.programs import need

LONG = "a" * 253
STATUSES = {"cart": "SERVING", LONG: "SERVING", "down": "NOT_SERVING", "unsure": "UNKNOWN"}


class Health(health.HealthServicer):
    def Check(self, request, context):
        if request.service == "private":
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "no tökén\nat all")
        return super().Check(request, context)


@contextlib.contextmanager
def grpc_server(has_health=True, credentials=None):
    server = grpc.server(ThreadPoolExecutor(1))
    if has_health:
        health_pb2_grpc.add_HealthServicer_to_server(servicer := Health(), server)
        for name, status in STATUSES.items():
            servicer.set(name, status)
    if credentials:
        port = server.add_secure_port("127.0.0.1:0", credentials)
    else:
        port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield port
    finally:
        server.stop(0).wait()


@contextlib.contextmanager
def answering(answer, hang_up=True):
    """Sends these bytes to one client."""

    def serve():
        with contextlib.suppress(OSError), listener.accept()[0] as connection:
            connection.recv(2**16)
            connection.sendall(answer)
            if hang_up:
                connection.shutdown(socket.SHUT_WR)
            while connection.recv(2**16):
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1]


def complaint(port, service="", tls=False, host=None, timeout=5):
    try:
        return asyncio.run(
            first(Probe(["127.0.0.1"], port).grpc(service, host, tls), timeout=timeout)
        )
    except START_ERRORS as error:
        return str(error)


@pytest.mark.parametrize(
    ("service", "expected"),
    [
        pytest.param("", None, id="the whole server"),
        ("cart", None),
        pytest.param(LONG, None, id="the longest name"),
        ("down", 'the gRPC service "down" is NOT_SERVING'),
        ("unsure", 'the gRPC service "unsure" is UNKNOWN'),
        ("typo", 'the gRPC health service does not know the service "typo"'),
        ("private", "the gRPC call failed with status 16: no tökén at all"),
    ],
)
def test_only_serving_passes(service, expected):
    with grpc_server() as port:
        assert complaint(port, service, host=f"{'a' * 60}.{'b' * 60}.shop.test") == expected


def test_a_server_without_the_health_service():
    with grpc_server(has_health=False) as port:
        assert complaint(port) == "the gRPC server has no health service (grpc.health.v1.Health)"


def test_tls_must_be_on_both_sides():
    with grpc_server(credentials=grpc.ssl_server_credentials([key_and_certificate()])) as port:
        assert complaint(port, tls=True) is None
        assert "give the check `tls: true`" in complaint(port)
    with grpc_server() as port:
        assert complaint(port, tls=True).startswith("the TLS handshake failed: ")


def key_and_certificate():
    """gRPC's TLS library does not sign with the Ed25519 key of `self_signed`."""
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=x -keyout -"
    pem = subprocess.run([need("openssl"), *request.split()], check=True, capture_output=True)
    return pem.stdout, pem.stdout


def test_a_web_server_is_not_http2(tmp_path):
    with site({}) as web:
        assert complaint(web.server_port) == "the answer is not HTTP/2, which gRPC needs"
    with site({}, self_signed(tmp_path)) as web:
        assert "does not offer HTTP/2" in complaint(web.server_port, tls=True)


def test_a_silent_server_times_out():
    with answering(b"", hang_up=False) as port:
        assert complaint(port, timeout=0.05) == "no answer within 0.05s"


def frame(kind, payload=b"", flags=0, stream=1):
    return struct.pack(">IBBI", len(payload), kind, flags, stream)[1:] + payload


SETTINGS = frame(4, stream=0)
HEAD = frame(1, b"\x88", flags=4)
SERVING = b"\0\0\0\0\2\x08\1"
OK = b"\x40\x0bgrpc-status\x010"
BODY, TRAILERS = frame(0, SERVING), frame(1, OK, flags=5)
ANSWERS = {
    "padding and priority": (
        frame(1, b"\2" + bytes(5) + b"\x88\0\0", 0x2C)
        + frame(0, b"\1" + SERVING + b"\0", 8)
        + TRAILERS,
        None,
    ),
    "split frames": (
        HEAD
        + (frame(0, SERVING[:3]) + frame(0, SERVING[3:]))
        + (frame(1, OK[:4], flags=1) + frame(9, OK[4:], flags=4)),
        None,
    ),
    "unknown frames and fields": (
        frame(99, b"x", stream=0) + HEAD + frame(0, b"\0\0\0\0\7\x12\1x\x08\1\x18\2") + TRAILERS,
        None,
    ),
    "a graceful shutdown": (frame(7, b"\0\0\0\1" + bytes(4), 0, 0) + HEAD + BODY + TRAILERS, None),
    "a refusal": (frame(7, bytes(7) + b"\x0b", stream=0), "refused the call, with HTTP/2 error 11"),
    "a reset": (HEAD + frame(3, b"\0\0\0\2"), "reset the call, with HTTP/2 error 2"),
    "a web server": (frame(1, b"\x8d", flags=5), "HTTP/2 with status 404, but not gRPC"),
    "no trailers": (HEAD + BODY, "hung up before it answered"),
    "an error after SERVING": (HEAD + BODY + frame(1, OK[:-1] + b"2", 5), "failed with status 2"),
    "no message": (HEAD + TRAILERS, "not one uncompressed message"),
    "two messages": (HEAD + BODY + BODY + TRAILERS, "not one uncompressed message"),
    "a header cut short": (HEAD + BODY + frame(1, OK[:-1], flags=5), "a field is cut short"),
    "an unknown index": (frame(1, b"\xbe", flags=5), "index is in no table"),
    "too much": (HEAD + frame(0, bytes(2**14)) * 3, "larger than 32 KiB"),
}


@pytest.mark.parametrize("name", ANSWERS)
def test_answers_that_other_servers_may_give(name):
    answer, expected = ANSWERS[name]

    with answering(SETTINGS + answer) as port:
        said = complaint(port)

    assert expected in said if expected else said is None


def test_huffman_codes_and_the_dynamic_table():
    """The first two answers of RFC 7541, appendix C.6, and a header that refers to the table."""
    blocks = bytes.fromhex(
        "488264025885aec3771a4b6196d07abe941054d444a8200595040b8166e082a62d1bff"
        "6e919d29ad171863c78f0b97c8e9ae82ae43d3 4883640effc1c0bf"
    )

    assert hpack.decode(blocks) == {":status": "307", "": "https://www.example.com"}
    assert hpack.decode(blocks + b"\xc2")[":status"] == "302"


def test_the_oldest_python_runs_every_kind_of_grpc_check(server, make_agent, tmp_path):
    (program := tmp_path / "agent.pyz").write_bytes(zipapp_bytes())
    agent = make_agent(program=[need("python3.9"), "-I", program], cwd=tmp_path).start()
    quick = {"grpc": True, "interval": 0.02}
    checks = {"health": quick | {"grpc_service": "cart"}, "liveness": quick, "active": quick}
    server.run(revision(**GRPC_SERVER, files={"cart": "SERVING"}, **checks))
    server.seen(state="ready", active=True)

    (agent.home() / "work/down").write_text("NOT_SERVING")
    (agent.home() / "work/down").replace(agent.home() / "work/cart")

    unhealthy = server.seen(state="unhealthy")
    assert unhealthy["message"].endswith('the gRPC service "cart" is NOT_SERVING')
    assert "failures" not in unhealthy
