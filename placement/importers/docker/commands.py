"""A container's entrypoint, command and health check."""

import re
import shlex

from placement.importers.batch import given
from placement.importers.defaults import defaults_of
from placement.importers.docker.containers import Container
from placement.importers.fields import Fields
from placement.spec.checks import Health
from placement.spec.units import parse_duration

# Text up to the first operator of a shell that is not quoted.
BEFORE_OPERATOR = re.compile(r"""(?>\\.|'[^']*+'|"(?>\\.|[^"\\])*+"|[^;&|<>])*+""", re.DOTALL)
IN_DOUBLE_QUOTES = re.compile(r"""\\.|'[^']*+'|("(?>\\.|[^"\\])*+")""", re.DOTALL)
ESCAPES = {"n": "\n", "t": "\t", '"': '\\"', "\\": "\\\\"}
DOCKER_INTERVAL = DOCKER_TIMEOUT = 30.0
DOCKER_RETRIES = 3


def read_commands(container: Container) -> None:
    settings = container.settings
    for name in ("entrypoint", "command"):
        if settings.raw(name) is not None:
            container.commands[name] = _words(settings, name)
    _read_health(container, settings.part("healthcheck"))


def seconds(holder: Fields, name: str) -> float | None:
    text = holder.text(name)
    try:
        return parse_duration(text) if text else None
    except ValueError as error:
        holder.fail(name, str(error))


def _words(settings: Fields, name: str) -> list[str]:
    """Text is split as a shell would split it, but no shell runs it."""
    text = settings.raw(name)
    if not isinstance(text, str):
        return settings.texts(name)
    settings.batch.count_values(len(text), settings.source)
    before = BEFORE_OPERATOR.match(text)
    if before and before.end() < len(text):
        why = f'Ends at "{text[before.end()]}", as it does in Docker. Only `sh -c` runs the rest.'
        settings.note(name, why=why)
        text = before[0]
    try:
        return shlex.split(IN_DOUBLE_QUOTES.sub(_unescaped, text))
    except ValueError as error:
        settings.fail(name, f"{error}.")


def _unescaped(found: re.Match[str]) -> str:
    """Between double quotes, Compose undoes every escape, and shlex only two."""
    if not found[1]:
        return found[0]
    return re.sub(r"(?s)\\(.)", lambda escape: ESCAPES.get(escape[1], escape[1]), found[1])


def _read_health(container: Container, check: Fields) -> None:
    test = check.raw("test")
    kind, *words = ["CMD-SHELL", test] if isinstance(test, str) else check.texts("test") or [""]
    if check.flag("disable") or kind == "NONE":
        check.skip()
        container.commands["health"] = []
        return
    if not kind:
        check.note(*check.unread(), why="Not imported: the image's own check keeps its timing.")
        return
    if kind not in ("CMD", "CMD-SHELL") or not words:
        check.fail("test", "Must be text, or a list of CMD or CMD-SHELL and a command.")
    container.commands["health"] = words if kind == "CMD" else ["/bin/sh", "-c", *words]
    interval = seconds(check, "interval") or DOCKER_INTERVAL
    retries = check.integer("retries") or DOCKER_RETRIES
    to_start = (seconds(check, "start_period") or 0) + interval * retries
    check.skip("start_interval")  # Berth checks a starting instance more often by itself
    container.health = given(
        interval=interval,
        timeout=seconds(check, "timeout") or DOCKER_TIMEOUT,
        restart_after=retries,
        start_period=to_start if to_start > Health.model_fields["start_period"].default else None,
    )
    container.defaults |= defaults_of(
        "run.health",
        interval=not check.has("interval"),
        timeout=not check.has("timeout"),
        restart_after=not check.has("retries"),
    )
    why = "Berth also restarts a container that keeps failing its check."
    check.batch.note(check.source, "healthcheck", why)
