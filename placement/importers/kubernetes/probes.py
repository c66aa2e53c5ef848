"""A container's probes as the instance's health and liveness checks."""

from placement.importers.batch import Plain, given
from placement.importers.fields import Fields
from placement.importers.kubernetes.ports import Port
from placement.importers.kubernetes.variables import Variables
from placement.spec.checks import Health

PROBES = ("readinessProbe", "livenessProbe", "startupProbe")  # the first given is `health`
KUBERNETES_DEFAULTS = {"periodSeconds": 10, "timeoutSeconds": 1, "failureThreshold": 3}


def probed_port(container: Fields) -> str | None:
    probe = container.part(_main_probe(container))
    return (probe.part("httpGet") or probe.part("tcpSocket") or probe.part("grpc")).text("port")


def checks(container: Fields, port: Port | None, variables: Variables) -> Plain:
    name = _main_probe(container)
    start_period = max(_seconds_to_start(container.part(each)) for each in PROBES)
    health = _translated(container, name, port, variables, start_period)
    liveness = None
    if name == "readinessProbe":
        liveness = _translated(container, "livenessProbe", port, variables, start_period)
    if health and not liveness and name != "livenessProbe":
        why = "Without a liveness probe, Berth also restarts what keeps failing this."
        container.batch.note(container.source, container.at(name), why)
    if name != "startupProbe":
        container.note("startupProbe", why="Gives only the time that the checks allow for a start.")
    return given(health=health, liveness=liveness)


def _translated(
    container: Fields, name: str, port: Port | None, variables: Variables, start_period: int
) -> Plain:
    probe = container.part(name)
    if not probe or not (check := _check(container, name, port, variables)):
        return {}
    probe.note("initialDelaySeconds", why="Not imported: Berth checks from the start.")
    probe.note("successThreshold", "terminationGracePeriodSeconds")
    is_slow = start_period > Health.model_fields["start_period"].default
    return check | given(
        interval=_setting(probe, "periodSeconds"),
        timeout=_setting(probe, "timeoutSeconds"),
        restart_after=_setting(probe, "failureThreshold"),
        start_period=start_period if is_slow else None,
    )


def _main_probe(container: Fields) -> str:
    return next(filter(container.has, PROBES), PROBES[0])


def _setting(probe: Fields, name: str) -> int:
    return probe.integer(name) or KUBERNETES_DEFAULTS[name]


def _seconds_to_start(probe: Fields) -> int:
    """A delay of 60 s, and then 30 failures at 10 s each, allow 360 s."""
    failing = _setting(probe, "periodSeconds") * _setting(probe, "failureThreshold")
    return (probe.integer("initialDelaySeconds") or 0) + failing


def _check(container: Fields, name: str, port: Port | None, variables: Variables) -> Plain:
    probe = container.part(name)
    http, tcp = probe.part("httpGet"), probe.part("tcpSocket")
    if command := probe.part("exec").texts("command"):
        return {"command": variables.command(probe, command)}
    if not (handler := http or tcp or probe.part("grpc")):
        probe.fail("", "Needs one of exec, httpGet, tcpSocket and grpc.")
    if not (port and port.is_called(handler.text("port"))):
        harm = "Berth checks only the instance's main port, so the service would lack this check."
        container.refuse(name, harm, "probePort")
        return {}
    if not (http or tcp):
        return given(grpc=True, grpc_service=handler.text("service") or None)
    return _http_check(http, variables) if http else {"tcp": True}


def _http_check(http: Fields, variables: Variables) -> Plain:
    headers: dict[str, str] = {}
    for header in http.parts("httpHeaders"):
        name, value = header.required("name"), header.text("value") or ""
        variables.check_literal(header, value, variables.values)
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return given(
        http=f"/{(http.text('path') or '').removeprefix('/')}",
        tls=http.choice("scheme", "HTTP", "HTTPS") == "HTTPS" or None,
        headers=headers,
    )
