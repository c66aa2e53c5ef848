"""Checks meet what traffic meets, and the agent's requests get through redirects and proxies."""

import asyncio
import contextlib
import hashlib
import os
import ssl
import subprocess
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from placement.agent.control.client import Connection, Server
from placement.agent.control.proxies import proxy_for
from placement.agent.runtimes.downloads import download
from placement.agent.runtimes.probes import Probe
from placement.agent.supervision.health import published
from placement.agent.values import Failure
from tests.agent.harness import revision, website
from tests.programs import need


@contextlib.contextmanager
def site(routes, tls=None):
    """`routes` gives each path a status, or a place to redirect to."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            server.seen.append((self.command, self.path, self.headers))
            secure = self.headers["X-Forwarded-Proto"] == "https"
            answer = routes.get(f"secure {self.path}" if secure else self.path, 404)
            self.send_response(answer if isinstance(answer, int) else 302)
            self.send_header("Location", answer)
            self.end_headers()
            self.wfile.write(b'{"server": "x"}')

        do_POST = do_CONNECT = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def complaint(server, tls=False):
    probe = Probe(["127.0.0.1"], server.server_port)
    try:
        return asyncio.run(probe.http("/", {"Host": "shop.test"}, tls, follow=True))
    except Failure as failure:
        return str(failure)


@pytest.mark.parametrize(
    ("routes", "expected"),
    [
        ({"/": "/a", "/a": 200}, None),
        ({"/": "http://shop.test/a", "/a": 500}, "GET / leads to /a, which answered 500"),
        ({"/": "https://shop.test/", "secure /": 200}, None),
        ({"/": "https://shop.test/", "secure /": 500}, "GET / answered 500"),
        ({"/": "https://login.test/a"}, None),
        ({"/": "/"}, "GET / redirects more than 10 times"),
    ],
)
def test_redirects_within_the_site_are_followed(routes, expected):
    with site(routes) as server:
        assert complaint(server) == expected


def test_https(tmp_path):
    pem, tls = tmp_path / "pem", ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=x -keyout - -out -"
    pem.write_bytes(subprocess.check_output([need("openssl"), *request.split()]))
    tls.load_cert_chain(pem)

    with site({"/": 200}, tls) as server:
        assert complaint(server, tls=True) is None


def test_loopback_counts_only_for_a_host_that_is_on_loopback():
    assert published("10.0.0.5", ["10.0.0.5", "127.0.0.1", "::1"]) == ["10.0.0.5"]
    assert published("127.0.0.1", ["127.0.0.1", "::1"]) == ["127.0.0.1", "::1"]


ECHO = """
import os
from http.server import BaseHTTPRequestHandler, HTTPServer
class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        print(self.headers["Host"], self.headers["X-Key"], file=open("asked", "w"), flush=True)
        self.send_response(200)
        self.end_headers()
HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Echo).serve_forever()
"""


def test_a_check_sends_the_exposed_name_and_its_headers(server, agent):
    health = {"http": "/", "headers": {"X-Key": "${KEY}"}}
    run = revision(command=["python3", "-c", ECHO], env={"KEY": "k"}, port="auto", health=health)
    server.run(run | {"exposed_host": "shop.test"})

    assert agent.file("asked") == "shop.test k"


def test_with_a_liveness_check_only_that_one_restarts(server, agent):
    quick = {"interval": 0.02, "restart_after": 2}
    checks = {"health": {"http": "/db", **quick}, "liveness": {"http": "/", **quick}}
    server.run(website(files={"index.html": "", "db": ""}, **checks))
    server.seen(state="ready")

    (agent.home() / "work/db").unlink()
    assert "failures" not in server.seen(state="unhealthy")
    (agent.home() / "work/index.html").unlink()

    assert "its liveness check fails" in server.failed()["message"]


HANGS_UP = """
import os, socket
listener = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
while True:
    with listener.accept()[0] as connection:
        connection.recv(65536)
"""


def test_hanging_up_in_the_tls_handshake_fails_the_check(server, agent):
    health = {"http": "/", "tls": True, "start_period": 0.3}
    server.run(revision(command=["python3", "-c", HANGS_UP], port="auto", health=health))

    assert "Not healthy within its start period" in server.failed()["message"]


def test_a_download_passes_no_login_to_another_origin(tmp_path):
    with site({"/c": 200}) as other, site({"/a": "/b", "/b": f"{other.url}/c"}) as origin:
        artifact = {
            "url": f"{origin.url}/a".replace("//", "//user:password@"),
            "sha256": hashlib.sha256(b'{"server": "x"}').hexdigest(),
            "headers": {"X-Token": "t"},
        }
        download(artifact, "app", tmp_path / "app", None)

    sent = [("Authorization" in h, "X-Token" in h) for *_, h in origin.seen + other.seen]
    assert sent == [(True, True), (True, True), (False, False)]


def test_the_server_is_reached_through_a_proxy(monkeypatch):
    url = "http://berth.test/agent/v1/report"

    async def post():
        with contextlib.closing(Connection(Server("http://berth.test", insecure=True))) as to:
            return await to.post("report", "token", b"{}")

    with site({url: 200}) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.replace("//", "//user:password@"))
        monkeypatch.setenv("no_proxy", "")
        assert asyncio.run(post()) == {"server": "x"}

    assert proxy.seen[0][2]["Proxy-Authorization"] == "Basic dXNlcjpwYXNzd29yZA=="


@pytest.mark.parametrize("name", ["no_proxy", "NO_PROXY"])
@pytest.mark.parametrize(
    "excepted", ["", "*", "test", "a, .Berth.test", "rth.test", "berth.test:80", "berth.test:81"]
)
@pytest.mark.parametrize("authority", ["berth.test", "eu.berth.test:80"])
def test_no_proxy_means_the_same_for_the_server_and_for_downloads(
    monkeypatch, name, excepted, authority
):
    monkeypatch.setattr(os, "environ", {"HTTP_PROXY": "127.0.0.1:3128", name: excepted})

    assert (proxy_for("http", authority) is None) == bool(urllib.request.proxy_bypass(authority))
