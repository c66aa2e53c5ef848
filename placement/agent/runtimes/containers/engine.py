"""Choosing podman or Docker, and calling its command line."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from ...system.files import read_json, write_json
from ...tasks import in_thread
from ...values import Failure, Json, RetryableFailure, describe_exit

TIMEOUT = 120.0
# These say which daemon or store the program talks to, so they are part of the choice.
_LOCATING = ("DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST", "CONTAINERS_STORAGE_CONF")
_ABSENT = re.compile(r"no such (container|image|object)|image not known", re.IGNORECASE)


@dataclass
class Engine:
    """Each container is recorded with its engine, and only that one is ever asked about it."""

    program: str
    location: dict[str, str] = field(default_factory=dict)
    is_podman: bool = False
    remapped_root: int = 0  # the host's id for every container's root, under `userns-remap`

    @property
    def name(self) -> str:
        return os.path.basename(self.program)

    @property
    def is_installed(self) -> bool:
        return os.path.exists(self.program)

    def environment(self) -> dict[str, str]:
        own = os.environ.items()
        general = {k: v for k, v in own if not k.startswith("BERTH_") and k not in _LOCATING}
        return {**general, **self.location}

    def run(
        self,
        *arguments: str,
        timeout: float = TIMEOUT,
        stdin: str = "",
        variables: Json | None = None,
    ) -> str:
        """Its standard output. Blocks, and raises `Failure` with the engine's error message."""
        what = f"{self.name} {arguments[0]}"
        try:
            done = subprocess.run(
                [self.program, *arguments],
                env={**self.environment(), **(variables or {})},
                cwd="/",
                input=stdin.encode(),
                capture_output=True,
                timeout=timeout,
                start_new_session=True,
            )
        except subprocess.TimeoutExpired:
            raise Failure(f"{what} did not finish within {timeout:g}s") from None
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip()[-500:]
            raise Failure(f"{what} {describe_exit(done.returncode)}: {said}")
        return done.stdout.decode(errors="replace")

    async def call(self, *arguments: str) -> str:
        return await in_thread(self.run, *arguments)

    async def call_if_present(self, *arguments: str) -> str | None:
        """None only if the engine says that the container or image does not exist."""
        try:
            return await self.call(*arguments)
        except Failure as failure:
            if _ABSENT.search(str(failure)):
                return None
            raise

    async def inspect(self, kind: str, name: str) -> Json | None:
        answer = await self.call_if_present(kind, "inspect", name)
        return json.loads(answer)[0] if answer else None


def installed_engines() -> list[Engine]:
    """The preferred one first."""
    names = [os.environ.get("BERTH_CONTAINER_ENGINE"), "podman", "docker"]
    programs = [found for name in names if name and (found := shutil.which(name))]
    location = {name: os.environ[name] for name in _LOCATING if name in os.environ}
    return [
        Engine(program, location, is_podman="podman" in os.path.basename(program))
        for program in dict.fromkeys(map(os.path.abspath, programs))
    ]


def choose_engine(record: Path) -> Engine:
    """For new containers. The host keeps its first choice when another engine is installed."""
    preferred, engines = os.environ.get("BERTH_CONTAINER_ENGINE"), installed_engines()
    if not engines or (preferred and not shutil.which(preferred)):
        raise Failure(f"This host cannot run images: it has no {preferred or 'podman or docker'}")
    known = read_json(record).get("program")
    engine = engines[0]
    if not preferred and known and os.path.exists(known):
        engine = Engine(known, engine.location)
    elif not preferred and len(engines) > 1 and _only_docker_is_in_use(*engines):
        engine = engines[1]
    # Some distributions install podman under the name of docker.
    engine.is_podman = "podman" in engine.run("--version").lower()
    if not engine.is_podman:
        engine.remapped_root = _remapped_root(engine)
    if engine.program != known:
        write_json(record, {"program": engine.program})
    return engine


def _only_docker_is_in_use(podman: Engine, docker: Engine) -> bool:
    """A running Docker has the firewall drop what other hosts send to podman's containers."""
    try:
        docker.run("version")
        return not podman.run("images", "--quiet").strip()
    except Failure:
        return False


def _remapped_root(docker: Engine) -> int:
    try:
        info = json.loads(docker.run("info", "--format={{json .}}"))
        if info.get("ServerErrors"):
            raise Failure(info["ServerErrors"][0])
    except Failure as failure:
        raise RetryableFailure(f"Docker does not answer: {failure}") from None
    if "name=userns" not in (info.get("SecurityOptions") or ()):
        return 0
    # Docker then keeps its data in a folder that is named UID.GID.
    return int(os.path.basename(info["DockerRootDir"]).partition(".")[0])
