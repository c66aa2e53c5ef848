"""The one exception to the redirect to HTTPS."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port

from dashboard.health import View


def trust_loopback(get_response: View) -> View:
    """A program on the server's own machine, such as Traefik, calls the API without passing the
    TLS proxy. Nothing answers HTTPS at that address, and the request crosses no network."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if settings.SECURE_SSL_REDIRECT and request.path.startswith(("/api/", "/metrics")):
            host, _ = split_domain_port(request.headers.get("Host", ""))
            if host in settings.LOOPBACK_HOSTS:
                request.is_secure = lambda: True  # type: ignore[method-assign]
        return get_response(request)

    return middleware
