"""The agent's download, which needs no credentials."""

from functools import cache

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from placement.agent.bundle import zipapp_bytes

agent_zipapp = cache(zipapp_bytes)


@login_not_required
@require_safe
def agent(request: HttpRequest) -> HttpResponse:
    return HttpResponse(agent_zipapp(), "application/zip")
