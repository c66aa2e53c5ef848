"""Serves the dashboard, the API and the agents."""

import resource
import signal
import socket
from collections.abc import Callable
from typing import Any

import uvicorn
from django.conf import settings

from dashboard import shutdown
from dashboard.server.http_protocol import HttpProtocol
from dashboard.server.warm_up import warm_up
from placement.errors import Conflict
from placement.spec.fields import url_host


class Web(uvicorn.Server):
    def __init__(self, options: dict[str, Any]) -> None:
        """Takes the port at once, so that a busy one is reported before anything else is done."""
        host, port = options["host"], options["port"]
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self.socket = socket.create_server((host, port), family=family)
        except OSError as error:
            raise Conflict(f"Cannot listen on port {port}: {error.strerror}. Try --port.") from None
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        local = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = "{}://{}:{}".format(
            "https" if options["tls_cert"] else "http",
            url_host(local),
            self.socket.getsockname()[1],
        )
        super().__init__(
            uvicorn.Config(
                "dashboard.asgi:application",
                ssl_certfile=options["tls_cert"],
                ssl_keyfile=options["tls_key"],
                forwarded_allow_ips=settings.TRUSTED_PROXIES,
                http=HttpProtocol,
                interface="asgi3",
                lifespan="on",
                ws="none",
                backlog=16_384,
                # Longer than balancers keep a connection idle, or one would use it as we close it.
                timeout_keep_alive=650,
                timeout_graceful_shutdown=3,
                log_config=None,
                access_log=False,
                server_header=False,
            )
        )

    def serve_until_stopped(self, when_ready: Callable[[], None]) -> None:
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 2**20), most))  # two for each agent
        # uvicorn raises its signal again once it has stopped, which must not skip our clean-up.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self.handle_exit)
        self.when_ready = when_ready
        warm_up()
        self.run([self.socket])

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            self.when_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        from dashboard.asgi import agents

        shutdown.begun.set()
        agents.hub.close()
        await super().shutdown(sockets)


def greeting(url: str, password: str | None) -> str:
    secret = (
        f"with the password {password} (shown only now)"
        if password
        else "(`berth password` replaces a lost password)"
    )
    return (
        f"Berth is running at {settings.PUBLIC_URL or url}/\n"
        f"Sign in as admin {secret}.\n"
        f"Its data is in {settings.DATA_DIR}, with the files admin.token and join.token."
    )
