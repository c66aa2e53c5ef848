"""The web process: agents on a route of their own, and Django for everything else."""

import os
from collections.abc import Awaitable
from typing import Any

from django.core.wsgi import get_wsgi_application

from dashboard.threads import Threads
from placement.spec import limits

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")
site = Threads(get_wsgi_application())

from dashboard.api.errors import too_large  # noqa: E402  (these need Django to be set up)
from dashboard.sync.route import PREFIX, AgentRoute  # noqa: E402

agents = AgentRoute()


def application(scope: dict[str, Any], receive: Any, send: Any) -> Awaitable[None]:
    """As a coroutine, this would stay in memory for each request that is held."""
    serve = agents if scope.get("path", "").startswith(PREFIX) else _all_but_agents
    return serve(scope, receive, send)


async def _all_but_agents(scope: dict[str, Any], receive: Any, send: Any) -> None:
    if scope["type"] == "lifespan":
        await receive()
        await agents.hub.start()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await send({"type": "lifespan.shutdown.complete"})
    elif int(dict(scope["headers"]).get(b"content-length", 0)) > (limit := _body_limit(scope)):
        # Django would first write an upload of any size to disk, even one sent to the sign-in page.
        headers = [(b"content-type", b"application/json")]
        await send({"type": "http.response.start", "status": 413, "headers": headers})
        await send({"type": "http.response.body", "body": too_large(limit).content})
    else:
        await agents.hub.readers.hold_if_reading(scope)
        await site(scope, receive, send)


def _body_limit(scope: dict[str, Any]) -> int:
    """The route for uploads reads its body in parts, and only once it knows who is asking."""
    is_upload = scope["method"] == "PUT" and scope["path"].startswith("/api/v1/uploads/")
    return limits.UPLOAD_BYTES if is_upload else limits.INPUT_BYTES
