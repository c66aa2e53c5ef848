"""A small HTTP server on loopback that stands in for other systems."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler
from types import SimpleNamespace


@contextmanager
def stand_in(status=200, body=b"", headers=(), tls=None):
    """Answers with the `status`, `body` and `headers` of what it yields, and keeps `requests`."""
    state = SimpleNamespace(status=status, body=body, headers=dict(headers), requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            state.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=sent))
            self.send_response(state.status)
            for name, value in state.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(state.body)

        do_POST = do_GET

    with serving(Handler, tls) as state.url:
        yield state


@contextmanager
def serving(handler, tls=None):
    """Yields the address at which this request handler answers."""

    class Quiet(handler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Quiet) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.shutdown()


@contextmanager
def dripping(start, drop):
    """Yields a host and port that sends `start`, and then `drop` again and again."""
    over = threading.Event()

    class Handler(BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                self.request.sendall(start)
                while not over.wait(0.02):
                    self.request.sendall(drop)

    with serving(Handler) as url:
        try:
            yield url.removeprefix("http://")
        finally:
            over.set()


def origin(url, name="outside"):
    return {"kind": "Origin", "name": name, "url": url}
