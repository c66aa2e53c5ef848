"""Real agents, and a small server on loopback that speaks their protocol."""

import contextlib
import fcntl
import hashlib
import json
import os
import ssl
import subprocess
import sys
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from placement.spec.run import Run
from tests.ports import free_port
from tests.programs import need

ROOT = Path(__file__).parents[2]
AGENT = [sys.executable, "-m", "placement.agent"]
TOKEN = "join-token"
HTTPD = ["busybox", "httpd", "-f", "-p", "127.0.0.1:${PORT}"]


def revision(*, number=1, project="shop", stateful=False, secrets=None, resources=None, **run):
    """As the server sends it: checked by the spec, and with every default filled in."""
    fields = Run.model_validate(run).for_agents(exposed=False)
    about = {"project": project, "service": "web", "number": number, "stateful": stateful}
    whole = {**about, "resources": resources or {}, "secrets": secrets or {}, "run": fields}
    return json.loads(json.dumps(whole))


def website(text="hello", **run):
    site = {"command": HTTPD, "port": "auto", "health": {"http": "/"}}
    return revision(**{**site, "files": {"index.html": text}, **run})


def shell(script, **run):
    return revision(command=["sh", "-c", script], **run)


def eventually(condition, timeout=10.0):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return result


def get(port, path="/"):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}{path}", timeout=5) as response:
        return response.read().decode()


def self_signed(folder):
    """A server's TLS settings. Clients must trust `certificate.pem` in the folder."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [need("openssl"), *request.split(), "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    return tls


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def _can_lock(file):
    with contextlib.suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        token = self.headers["Authorization"].removeprefix("Bearer ")
        route = self.path.removeprefix("/agent/v1/")
        self.server.requests.append(route)
        status, answer = self.server.canned or getattr(self.server, f"on_{route}")(token, body)
        self.respond(status, answer if isinstance(answer, bytes) else json.dumps(answer).encode())

    def do_GET(self):
        self.server.requests.append(self.path)
        found = self.server.files.get(self.path, 404)
        self.respond(*((found, b"") if isinstance(found, int) else (200, found)))

    def respond(self, status, content):
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        if self.server.chunked:
            self.send_header("Transfer-Encoding", "chunked")
            content = b"".join(
                b"%x\r\n%s\r\n" % (len(c), c) for c in (content[:5], content[5:], b"")
            )
        else:
            self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    """Gives every host the same orders, and keeps every report."""

    request_queue_size = 256

    def __init__(self, port=None, tls=None):
        super().__init__(("127.0.0.1", port or free_port()), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.id, self.version = "server-1", 1
        self.hosts, self.reports, self.requests, self.files = {}, [], [], {}
        self.runs, self.stops, self.releases, self.revisions = {}, {}, {}, {}
        self.dismissed, self.canned, self.chunked = False, None, False
        self.news = threading.Condition()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        with self.changing():
            self.canned = 503, {"message": "Closed"}
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)

    def on_join(self, token, body):
        if token != TOKEN:
            return 401, {"message": "The join token is unknown"}
        if self.hosts.setdefault(body["name"], body)["credential"] != body["credential"]:
            return 409, {"message": "The host already has an agent"}
        return 200, {"server": self.id}

    def on_orders(self, token, body):
        with self.news:
            if not self.news.wait_for(lambda: self.version != body["seen"], 15):
                return 200, {"server": self.id, "version": self.version}
            return self.canned or (200, json.dumps(self.orders()).encode())

    def on_report(self, token, body):
        with self.news:
            self.reports.append({**body, "credential": token})
            self.news.notify_all()
        return 200, {"server": self.id}

    def orders(self):
        return {
            "server": self.id,
            "version": self.version,
            "run": list(self.runs.values()),
            "stop": list(self.stops.values()),
            "releases": list(self.releases.values()),
            "revisions": self.revisions,
            "dismissed": self.dismissed,
        }

    @contextlib.contextmanager
    def changing(self):
        with self.news:
            yield
            self.version += 1
            self.news.notify_all()

    def key(self, revision):
        key = hashlib.sha256(json.dumps(revision).encode()).hexdigest()[:8]
        self.revisions[key] = revision
        return key

    def run(self, revision, name="web-1", start=None):
        with self.changing():
            self.stops.pop(name, None)
            self.runs[name] = {
                "instance": f"{revision['project']}/{name}",
                "start": start or os.urandom(8).hex(),
                "revision": self.key(revision),
                "ask": None,
                "tail": False,
            }

    def stop(self, name="web-1"):
        with self.changing():
            order = self.runs.pop(name)
            self.stops[name] = {"instance": order["instance"], "start": order["start"]}

    def ask(self, revision=None, stop=True, name="web-1"):
        with self.changing():
            key = revision and self.key(revision)
            self.runs[name]["ask"] = {"id": os.urandom(8).hex(), "revision": key, "stop": stop}

    def tail(self, name="web-1"):
        with self.changing():
            self.runs[name]["tail"] = True

    def release(self, revision, id="release-1", **more):
        with self.changing():
            self.releases[id] = {"id": id, "revision": self.key(revision), **more}

    def offer(self, name, content):
        self.files[f"/{name}"] = content
        return {"url": f"{self.url}/{name}", "sha256": hashlib.sha256(content).hexdigest()}

    def until(self, find, timeout=10):
        """Looks at the last report and all later ones, so that it misses no brief state."""
        with self.news:
            first = max(len(self.reports) - 1, 0)
            found = self.news.wait_for(
                lambda: next(filter(None, map(find, reversed(self.reports[first:]))), None), timeout
            )
        assert found, f"the last report was {self.reports[-1:]}"
        return found

    def seen(self, name="web-1", where=lambda instance: True, **fields):
        """Waits until the ordered start is reported like this."""
        start = (self.runs.get(name) or self.stops[name])["start"]
        wanted = {"start": start, **fields}.items()
        return self.until(
            lambda report: next(
                (each for each in report["instances"] if wanted <= each.items() and where(each)),
                None,
            )
        )

    def failed(self, name="web-1"):
        return self.seen(name, where=lambda instance: instance.get("failures"))

    def answer(self, verdict, name="web-1"):
        wanted = {"id": self.runs[name]["ask"]["id"], "verdict": verdict}.items()
        return self.seen(name, lambda each: wanted <= each.get("answer", {}).items())["answer"]

    def released(self, state):
        return self.until(
            lambda report: next(
                (each for each in report["releases"] if each["state"] == state), None
            )
        )


class Agent:
    def __init__(self, server, data, name="host-1", program=AGENT, **popen):
        self.server, self.data, self.name, self.program = server, data, name, program
        self.popen = {"cwd": ROOT, **popen}
        self.output = data.with_name(f"{data.name}.log")
        self.process = None

    def joining(self):
        return ["--server", self.server.url, "--join", TOKEN, "--name", self.name]

    def start(self, *arguments):
        command = [*self.program, "--data", self.data, *(arguments or self.joining())]
        with self.output.open("a") as output:
            self.process = subprocess.Popen(command, stderr=output, **self.popen)
        return self

    def call(self, *arguments):
        command = [*self.program, *arguments, "--data", self.data]
        return subprocess.run(command, capture_output=True, text=True, timeout=30, **self.popen)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def restart(self):
        """Returns once the new agent has reported."""
        self.kill()
        before = self.server.reports[-1]["sequence"]
        began = time.monotonic_ns() // 1000
        self.start()
        self.server.until(lambda report: report["sequence"] > max(before, began))

    def close(self):
        self.kill()
        # A child that was just forked holds this lock until it runs its program in the folder.
        with contextlib.suppress(FileNotFoundError), (self.data / "lock").open() as lock:
            eventually(lambda: _can_lock(lock))
        stopped = self.call("stop", "--timeout", "0") if self.pids() else None
        assert not self.pids(), stopped

    def home(self, name="web-1"):
        (home,) = (self.data / "starts").glob(f"*.{name}.*")
        return home

    def file(self, path, name="web-1"):
        """Waits for a line in a file of the instance's working folder."""
        file = eventually(lambda: next(self.data.glob(f"starts/*.{name}.*/work/{path}"), None))
        eventually(lambda: file.read_text().endswith("\n"))
        return file.read_text().strip()

    def pids(self):
        """The live processes that work in the agent's folder."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (process / "cwd").readlink().is_relative_to(self.data):
                    found.append(int(process.name))
        return sorted(found)
