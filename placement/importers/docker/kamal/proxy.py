"""What Kamal's proxy does for a container: its route and its check."""

from placement.importers.batch import given
from placement.importers.defaults import defaults_of
from placement.importers.docker.commands import seconds
from placement.importers.docker.containers import Container
from placement.importers.docker.kamal.options import one_or_many
from placement.importers.fields import Fields
from placement.spec.checks import Health

NOTED = ("response_timeout", "buffering", "logging", "forward_headers", "run")


def read_proxy(container: Container, proxy: Fields, deploy_timeout: float) -> None:
    port = container.routed_port = proxy.integer("app_port") or 80
    if not proxy.has("app_port"):
        container.defaults["run.container_port"] = "run.container_port"
    check = proxy.part("healthcheck")
    _set_check(container, check, deploy_timeout)
    proxy.note(*NOTED)
    hosts = [
        each.strip() for text in one_or_many(proxy, "host", "hosts") for each in text.split(",")
    ]
    if isinstance(proxy.raw("ssl"), dict):
        proxy.refuse("ssl", "The certificate would come from ACME, not from you.", "ownCertificate")
    has_ssl = isinstance(proxy.raw("ssl"), dict) or proxy.flag("ssl")
    if proxy.flag("ssl_redirect") is False and has_ssl:
        proxy.note("ssl_redirect", why="Berth redirects HTTP to HTTPS.")
    paths = one_or_many(proxy, "path_prefix", "path_prefixes")
    paths = [each.strip() for text in paths for each in text.split(",")]
    if len(paths) > 1:
        proxy.refuse("", "A route has one path, so only the first would be routed.", "routes")
    if proxy.flag("strip_path_prefix") is not False and paths:
        harm = "Requests would reach the service with their prefix."
        proxy.refuse("strip_path_prefix", harm)
    if hosts:
        path = f"/{paths[0].lstrip('/')}" if paths else None
        container.expose = given(
            host=hosts[0], aliases=hosts[1:], path=path, certificate=has_ssl or None
        )
        why = "Berth routes through Traefik, which takes the place of kamal-proxy. Set one up."
        proxy.batch.note(proxy.source, "proxy", why)
    else:
        _publish(container, port)


def read_traefik(container: Container, check: Fields, deploy_timeout: float) -> None:
    """Kamal 1 has a `healthcheck` with the port, and its routes are Traefik's labels."""
    port = container.routed_port = check.integer("port") or 3000
    if not check.has("port"):
        container.defaults["run.container_port"] = "run.container_port"
    check.note("max_attempts", "cord", "log_lines", "exposed_port")
    if command := check.text("cmd"):
        container.settings.values["healthcheck"] = {"test": command}
        check.skip("path", "interval")
    else:
        _set_check(container, check, deploy_timeout)
    if any(name.endswith(".rule") for name in container.settings.pairs("labels")):
        container.settings.values["expose"] = [str(port)]
    else:
        _publish(container, port)


def _set_check(container: Container, check: Fields, deploy_timeout: float) -> None:
    is_slow = deploy_timeout > Health.model_fields["start_period"].default
    container.health = given(
        http=f"/{(check.text('path') or 'up').removeprefix('/')}",
        interval=seconds(check, "interval"),
        timeout=seconds(check, "timeout") or 5,
        start_period=deploy_timeout if is_slow else None,
    )
    container.defaults |= defaults_of("run.health", timeout=not check.has("timeout"))
    if not check.has("path"):
        container.defaults["run.health.http"] = "run.health"
    why = "Berth goes on checking after a deploy, and restarts a container that keeps failing."
    check.batch.note(check.source, "healthcheck", why)


def _publish(container: Container, port: int) -> None:
    container.note("proxy", "A route needs a host name, so the container itself takes port 80.")
    container.settings.values["ports"] = [*container.settings.items("ports"), f"80:{port}"]
