"""Berth as its users run it: a server, agents and the command line, each a real process."""

import functools
import os
import signal
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psycopg

from placement.spec.writing import to_yaml
from tests.ports import free_port

BERTH = str(Path(sys.executable).with_name("berth"))
PASSWORD = "a password for tests"
# A real HTTP server that answers with its version.
HELLO = """
import os, sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
class Hello(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(os.environ["VERSION"].encode())
if os.environ["VERSION"] == "broken":
    sys.exit("broken on purpose")
ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Hello).serve_forever()
"""


GRPC = """
import os
from concurrent.futures import ThreadPoolExecutor
import grpc
from grpc_health.v1 import health, health_pb2_grpc
class Health(health.HealthServicer):
    def Check(self, request, context):
        self.set("cart", open("cart").read())
        return super().Check(request, context)
server = grpc.server(ThreadPoolExecutor(1))
health_pb2_grpc.add_HealthServicer_to_server(Health(), server)
server.add_insecure_port("127.0.0.1:" + os.environ["PORT"])
server.start()
server.wait_for_termination()
"""
# The `run` of a real gRPC server, whose service "cart" has the status in the file of that name.
# It needs the tests' own Python, which a project's user may be unable to read.
GRPC_SERVER = {"command": [sys.executable, "-c", GRPC], "port": "auto", "root": True}


def hello(name="web", *, version=1, run=(), rollout=(), **fields):
    """A service of real HTTP servers. The version "broken" exits at once."""
    run = {
        "command": ["python3", "-c", HELLO],
        "env": {"VERSION": str(version)},
        "port": "auto",
        "health": {"http": "/", "interval": "1s"},
        **dict(run),
    }
    rollout = {"min_ready": 0, **dict(rollout)}
    return {"kind": "Service", "name": name, "run": run, "rollout": rollout, **fields}


def until(probe, seconds=60, pause=None):
    """The probe's first true answer. By default it asks less often the longer it has waited."""
    began = time.monotonic()
    while not (answer := probe()):
        waited = time.monotonic() - began
        assert waited < seconds, f"gave up waiting for {probe}"
        time.sleep(min(0.05 + waited / 20, 0.25) if pause is None else pause)
    return answer


@contextmanager
def paused(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


@functools.cache
def _trust():
    return httpx.create_ssl_context()


def request(method, url, **options):
    """httpx's own gives up after 5 s, and reads all of the system's certificates each time."""
    return httpx.request(method, url, **{"verify": _trust(), "timeout": 60, **options})


get, post = functools.partial(request, "GET"), functools.partial(request, "POST")


def answers(url, **options):
    try:
        return get(url, **{"timeout": 5, **options}).is_success
    except httpx.TransportError:
        return False


def signed_in(url, password, **options):
    browser = httpx.Client(base_url=url, follow_redirects=True, timeout=120, **options)
    assert browser.get("/").url.path == "/login/"
    form = {
        "username": "admin",
        "password": password,
        "csrfmiddlewaretoken": browser.cookies["csrftoken"],
    }
    assert browser.post("/login/", data=form).url.path == "/"
    return browser


class Cluster:
    """Use it in `with`: leaving ends every process that it started, instances too."""

    empty_tables = None  # an `EmptyTables` for `up` to start from, which saves migrating

    def __init__(self, folder, *, berth=BERTH, database=None, **env):
        self.folder, self.berth = Path(folder), berth
        self.data = self.folder / "server"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.processes, self.migrated = {}, False
        self.agent_folders = set()
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("BERTH_", "DJANGO_"))}
        self.env = inherited | {"BERTH_ADMIN_PASSWORD": PASSWORD, "BERTH_URL": self.url} | env
        # On this PostgreSQL server, if any, it gets a database of its own.
        self.postgres = os.environ.get("BERTH_TEST_DATABASE_URL") if database is None else database
        self.database = f"berth_{uuid.uuid4().hex}"

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        if self.postgres:
            self._sql(f"CREATE DATABASE {self.database}")
            url = urlsplit(self.postgres)._replace(path=f"/{self.database}")
            self.env["BERTH_DATABASE_URL"] = url.geturl()
        return self

    def __exit__(self, *_):
        for name in reversed(list(self.processes)):
            self.stop(name)
        for folder in self.agent_folders:
            self.run("agent", "stop", "--data", folder)
        if self.postgres:
            self._sql(f"DROP DATABASE {self.database} WITH (FORCE)")

    def _sql(self, statement):
        with psycopg.connect(self.postgres, autocommit=True) as connection:
            connection.execute(statement)

    def spawn(self, name, *command, **options):
        with open(self.folder / f"{name}.log", "ab") as log:
            self.processes[name] = subprocess.Popen(
                list(map(str, command)),
                env=self.env,
                cwd=self.folder,
                stdout=log,
                stderr=log,
                **options,
            )
        return self.processes[name]

    def stop(self, name, *, kill=False):
        process = self.processes.pop(name)
        process.kill() if kill else process.terminate()
        try:
            return process.wait(45)
        finally:
            process.kill()

    def log(self, name):
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def migrate(self):
        """Saves the first server from doing it."""
        if self.empty_tables and self.berth == BERTH and not (self.data.exists() or self.migrated):
            self.empty_tables.copy_to(self)
        self.migrated = True

    def up(self, *options, command="up"):
        name, port = "server", self.port
        self.migrate()
        server = self.spawn(
            name, self.berth, command, "--data", self.data, "--port", port, *options
        )
        until(lambda: server.poll() is not None or answers(f"http://127.0.0.1:{port}/healthz"), 300)
        assert server.poll() is None, self.log(name)
        self.env["BERTH_TOKEN"] = self.token("admin")
        headers = {"Authorization": f"Bearer {self.token('admin')}"}
        self.api = httpx.Client(base_url=f"{self.url}/api/v1/", headers=headers, timeout=120)
        return self

    def scale_out(self, webs, workers):
        """In place of `up`. All start at once, on a database without an installation."""
        self.migrate()
        ports = [free_port() for _ in range(1, webs)]
        self.urls = [self.url, *(f"http://127.0.0.1:{port}" for port in ports)]
        for number in range(workers):
            self.worker(number)
        for port in ports:
            self.spawn(f"web-{port}", self.berth, "web", "--data", self.data, "--port", port)
        self.up(command="web")
        until(lambda: all(answers(f"{url}/healthz") for url in self.urls))
        until(lambda: all("running" in self.log(f"worker-{n}") for n in range(workers)))
        return self

    def worker(self, number):
        self.spawn(f"worker-{number}", self.berth, "worker", "--data", self.data)

    def token(self, role):
        return (self.data / f"{role}.token").read_text().strip()

    def agents(self, *names, options=(), url=None, berth=None):
        for name in names:
            self.agent_folders.add(folder := self.folder / name)
            joining = ["--server", url or self.url, "--join", self.token("join")]
            program = berth or self.berth
            self.spawn(name, program, "agent", *joining, "--name", name, "--data", folder, *options)
        until(lambda: {host["name"] for host in self.list("hosts")} >= set(names))

    def simulate(self, hosts, zones=3):
        joining = ["--server", self.url, "--join", self.token("join")]
        self.spawn("simulate", self.berth, "simulate", *joining, "--hosts", hosts, "--zones", zones)
        until(lambda: "joined" in self.log("simulate"), 600)

    def run(self, *arguments, stdin=None, timeout=120):
        command = [self.berth, *map(str, arguments)]
        return subprocess.run(
            command,
            env=self.env,
            cwd=self.folder,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    def apply(self, *documents, options=("--wait",), status=0):
        done = self.run("apply", "-f", "-", *options, stdin=to_yaml(documents))
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def list(self, kind, **filters):
        response = self.api.get(f"{kind}/", params={"limit": 1000, **filters})
        return response.raise_for_status().json()["results"]

    def rollout(self, service="web"):
        return self.list("rollouts", service=service)[0]

    def versions(self, service="web"):
        """What each ready instance answers."""
        ready = [each for each in self.list("instances", service=service) if each["ready"]]
        return [get(f"http://{each['address']}:{each['port']}/").text for each in ready]
