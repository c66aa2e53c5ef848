"""Watching a running instance through its `health`, `liveness` and `active` checks."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable

from ..backoff import READY_WITHOUT_CHECK, probe_delay
from ..control.server_url import is_loopback
from ..runtimes import probes
from ..runtimes.command import PORT_TAKEN, Runtime
from ..runtimes.variables import fill
from ..system.addresses import default_address
from ..tasks import first
from ..values import START_ERRORS, Attempt, Failure, Json

LOOPBACK_ONLY = (
    "port {} is open on loopback only, and not at the host's address {}. "
    "Listen there, or give the check `mode: local`"
)


def published(address: str, targets: list[str]) -> list[str]:
    """Where other hosts' traffic arrives. Behind NAT, that is this machine's own address."""
    if is_loopback(address):
        return targets
    outward = [each for each in targets if not is_loopback(each)]
    return outward or list(filter(None, [default_address()])) or targets


class Unhealthy(Failure):
    """It runs, and must be stopped in good order before it is restarted."""


class HealthMonitor:
    def __init__(self, start: Attempt, runtime: Runtime, changed: Callable[[], None]) -> None:
        self.start = start
        self.runtime = runtime
        self.changed = changed
        self.health: Json | None = runtime.space.run.get("health")
        # With a liveness check, `health` only decides whether the instance is listed.
        self.liveness: Json | None = runtime.space.run.get("liveness")
        self.active: Json | None = runtime.space.run.get("active")
        self.unlisted_at: float | None = None
        # A failure of the start cancels this monitor, but a check may still pass before that
        # takes effect. So a result is ignored once the count of failures has changed.
        self._failures = start.failures
        self._last_cause = start.message if start.failures else ""

    async def until_unhealthy(self) -> Failure:
        adopted = self.start.state != "starting"
        if self.liveness:
            return await first(self._follow(adopted), self._follow_liveness(self.liveness, adopted))
        return await self._follow(adopted)

    async def _follow_liveness(self, check: Json, has_passed: bool) -> Failure:
        began, misses = time.monotonic(), 0
        while True:
            problem, waited = await self._check(check), time.monotonic() - began
            has_passed, misses = has_passed or not problem, misses + 1 if problem else 0
            if misses >= check["restart_after"] and (has_passed or waited >= check["start_period"]):
                if self.start.state == "ready":
                    self.unlisted_at = time.monotonic()
                return Unhealthy(f"Restarted because its liveness check fails: {problem}")
            interval = check["interval"]
            await asyncio.sleep(interval if has_passed else probe_delay(waited, interval))

    async def _follow(self, adopted: bool) -> Failure:
        if not adopted:
            if problem := await self._until_started():
                return Unhealthy(f"Not healthy within its start period: {problem}")
            # Checked before it is reported ready, or a rollout could take the leader for a standby.
            await self._check_active()
            self._set("ready")
        return await first(self._follow_health(at_once=adopted), self._follow_active())

    async def _until_started(self) -> str | None:
        """None once the check passes, or its last error if the start period ends first."""
        if not self.health:
            await asyncio.sleep(READY_WITHOUT_CHECK)
            return None
        began = time.monotonic()
        while problem := await self._check(self.health):
            waited = time.monotonic() - began
            if waited >= self.health["start_period"] and not self.liveness:
                return problem
            if waited > 1 and not self.start.failures:
                self._set("starting", f"Waiting for its health check: {problem}")
            await asyncio.sleep(probe_delay(waited, self.health["interval"]))
        return None

    async def _follow_health(self, at_once: bool) -> Failure:
        if not self.health:
            return await asyncio.get_running_loop().create_future()
        misses = 0
        if not at_once:
            await asyncio.sleep(self.health["interval"])
        while True:
            problem = await self._check(self.health)
            misses = misses + 1 if problem else 0
            if misses == 1:
                self.unlisted_at = time.monotonic()
            if misses >= self.health["restart_after"] and not self.liveness:
                return Unhealthy(f"Restarted as unhealthy: {problem}")
            if problem:
                self._set("unhealthy", f"Its health check fails: {problem}")
            else:
                self._set("ready")
            await asyncio.sleep(self.health["interval"])

    async def _follow_active(self) -> Failure:
        if not self.active:
            return await asyncio.get_running_loop().create_future()
        while True:
            await asyncio.sleep(self.active["interval"])
            await self._check_active()

    async def _check_active(self) -> None:
        active = self.active is not None and not await self._check(self.active)
        if active != self.start.active and self._failures == self.start.failures:
            self.start.active = active
            self.changed()

    async def _check(self, check: Json) -> str | None:
        """None if it passes, and otherwise why it fails."""
        space = self.runtime.space
        try:
            if check.get("command"):
                await self.runtime.execute(check["command"], check["timeout"])
                return None
            await first(self._probe(check), timeout=check["timeout"])
            must_verify_port = self.start.state != "ready" or self.runtime.is_behind_proxy
            if must_verify_port and not self.runtime.holds_port():
                return PORT_TAKEN.format(space.port)
            if space.checks_reach_another_program():
                return PORT_TAKEN.format(space.port)
        except START_ERRORS as error:
            # A reset in a TLS handshake has no text, and an empty reason would count as a pass.
            return space.masker.text(str(error) or type(error).__name__)
        return None

    async def _probe(self, check: Json) -> None:
        space, local = self.runtime.space, check.get("mode", "local") == "local"
        everywhere, port = space.probe_targets, space.port or 0
        targets = everywhere if local else published(space.address, everywhere)
        probe = probes.Probe(targets, port)
        name = None if local else space.revision.get("exposed_host")
        headers = {"Host": name} if name else {}
        if given := check.get("headers"):
            values = space.environment()
            headers.update({key.title(): fill(value, values) for key, value in given.items()})
        try:
            if check.get("http"):
                await probe.http(check["http"], headers, bool(check.get("tls")), follow=not local)
            elif check.get("grpc"):
                await probe.grpc(check.get("grpc_service") or "", name, bool(check.get("tls")))
            else:
                await probe.tcp()
        except probes.NotListening:
            if self.runtime.is_behind_proxy:
                self.runtime.holds_port()  # raises an error that names the container's own port
            if others := [each for each in everywhere if each not in targets]:
                with contextlib.suppress(probes.NotListening):
                    await probes.Probe(others, port).tcp()
                    raise Failure(LOOPBACK_ONLY.format(port, targets[0])) from None
            raise

    def _set(self, state: str, message: str = "") -> None:
        start, seen = self.start, (state, message or self._last_cause)
        if seen != (start.state, start.message) and self._failures == start.failures:
            start.state, start.message = seen
            self.changed()
