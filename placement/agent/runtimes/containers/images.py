"""Pulling images, and removing those that Berth pulled and no longer needs."""

from __future__ import annotations

import asyncio
import base64
import contextlib
import hashlib
import json
import logging
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ...backoff import probe_delay
from ...control.digests import Digests
from ...system.files import read_json, write_json
from ...system.folder import Folder
from ...tasks import in_thread
from ...values import Failure, Json, RetryableFailure
from .engine import Engine, choose_engine

log = logging.getLogger("berth.agent")
PULL_TIMEOUT = 3600.0
LOGIN_TIMEOUT = 10.0
SPARE_IMAGES = 5  # kept beyond those that revisions need, so that a return needs no download
DOCKER_HUB = "docker.io"
# With these, podman would read an image from the host's files.
_TRANSPORT = re.compile(
    r"(containers-storage|dir|docker-archive|docker-daemon|oci|oci-archive|ostree|sif|tarball):"
)
_REFUSED = re.compile(r"unauthorized|forbidden|\bdenied:|invalid username", re.IGNORECASE)


@dataclass
class Image:
    """What an image says about how it is to be run."""

    id: str
    digest: str  # empty if it did not come from a registry
    user: str
    volumes: list[str]
    stop_signal: str
    healthcheck: Json
    entrypoint: list[str] = field(default_factory=list)

    @classmethod
    def inspected(cls, found: Json, digest: str = "") -> Image:
        config = found.get("Config") or {}
        checks = (config.get("Healthcheck"), found.get("Healthcheck"), found.get("HealthCheck"))
        return cls(
            id=found["Id"],
            digest=digest,
            user=config.get("User") or "",
            volumes=sorted(config.get("Volumes") or ()),
            stop_signal=config.get("StopSignal") or "",
            healthcheck=next(filter(None, checks), {}),
            entrypoint=config.get("Entrypoint") or [],
        )

    def health(self) -> Json | None:
        """Its HEALTHCHECK as a `run.health`. Times are in nanoseconds, and 0 means the default."""
        kind, *words = self.healthcheck.get("Test") or ["NONE"]
        if kind not in ("CMD", "CMD-SHELL") or not words:
            return None
        seconds = {name: value / 1e9 for name, value in self.healthcheck.items() if name != "Test"}
        return {
            "command": words if kind == "CMD" else ["/bin/sh", "-c", " ".join(words)],
            "interval": seconds.get("Interval") or 30.0,
            "timeout": seconds.get("Timeout") or 30.0,
            "start_period": max(seconds.get("StartPeriod", 0), 300.0),
            "restart_after": self.healthcheck.get("Retries") or 3,
        }


def registry_of(name: str) -> str | None:
    """None for a short name, such as `nginx:1.27` or `grafana/grafana`."""
    first, slash, _ = name.partition("/")
    return first if slash and ("." in first or ":" in first or first == "localhost") else None


def repository_of(name: str) -> str:
    return re.sub(r":[^/]*$", "", name.partition("@")[0])


def on_docker_hub(short_name: str) -> str:
    return f"{DOCKER_HUB}/{'' if '/' in short_name else 'library/'}{short_name}"


class Images:
    def __init__(self, folder: Folder) -> None:
        self.digests = Digests(lambda: None)
        self._folder = folder
        self._register = folder.path / "images.json"  # those that Berth pulled, by id
        self._engine: asyncio.Future[Engine] | None = None
        self._fetching: dict[tuple[str, str], asyncio.Future[Image]] = {}
        self._removing = asyncio.Lock()
        self._checked_logins: set[tuple[str, bytes]] = set()  # a registry, and a login's hash
        for login in folder.path.glob("login-*"):  # of an agent that was killed during a pull
            folder.discard(login)

    async def engine(self) -> Engine:
        known = self._engine
        if not known or (known.done() and (known.exception() or not known.result().is_installed)):
            known = self._engine = in_thread(choose_engine, self._folder.path / "engine.json")
        return await asyncio.shield(known)

    async def fetch(self, engine: Engine, revision: Json) -> Image:
        """The revision's image. Of a tag, that is the one whose digest the server has pinned."""
        name, pin = revision["run"]["image"], revision.get("pin", "")
        if _TRANSPORT.match(name):
            raise Failure(f"{name} is not an image in a registry")
        digest = revision.get("digest") or self.digests.pinned(pin)
        if not digest:
            image = await self._shared(engine, name, revision)
            digest = await self._agree(pin, image.digest) if pin and image.digest else ""
            if digest in ("", image.digest):
                return image
        return await self._shared(engine, f"{repository_of(name)}@{digest}", revision)

    async def _agree(self, pin: str, digest: str) -> str:
        """Another host may have pulled the tag first, and it may have moved since."""
        self.digests.propose(pin, digest)
        began = time.monotonic()
        while self.digests.is_awaited(pin):
            await asyncio.sleep(probe_delay(time.monotonic() - began, 1.0))
        return self.digests.pinned(pin) or digest

    async def _shared(self, engine: Engine, name: str, revision: Json) -> Image:
        """The starts of one revision wait for one pull."""
        key = name, f"{engine.program} {revision['project']} {revision.get('pin')}"
        if key not in self._fetching:
            task = self._fetching[key] = asyncio.ensure_future(self._get(engine, name, revision))
            task.add_done_callback(
                lambda _: self._fetching.pop(key).cancelled() or task.exception()
            )
        return await asyncio.shield(self._fetching[key])

    async def _get(self, engine: Engine, name: str, revision: Json) -> Image:
        async with self._removing:
            pass  # an image that is being removed would be found, and then be gone
        digest, pins = name.partition("@")[2], "pin" in revision
        try:
            local = await engine.inspect("image", name)
            if local and not digest and await self._is_from_another_registry(engine, name, local):
                return await self._get(engine, on_docker_hub(name), revision)
            is_built_here = local and not digest and _is_built_here(local, name)
            if local and not is_built_here and revision["run"].get("registry_login"):
                await in_thread(self._check_login, engine, name, _login(revision))
            if local and (digest or not pins or is_built_here):
                return Image.inspected(local, digest)
            before = (await engine.call("images", "--quiet", "--no-trunc")) if pins else None
            try:
                pulled = await in_thread(self._pull, engine, name, _login(revision))
            except Failure:
                if not local:
                    raise
                # A host without a registry has only the images that it was given.
                return Image.inspected(local)
            found = await engine.inspect("image", pulled)
        except Failure as failure:
            raise RetryableFailure(f"Cannot pull {name}: {failure}") from None
        if not found:
            raise RetryableFailure(f"{name} was removed as soon as it was pulled")
        image = Image.inspected(found, digest or _digest_of(found, pulled))
        if before is not None:
            self._register_pull(engine, image, pulled, is_new=image.id not in before)
        return image

    async def _is_from_another_registry(self, engine: Engine, name: str, local: Json) -> bool:
        """For `app:1`, podman finds and pulls `other.example/app:1` if the host has that image.

        Another service may have brought it, from a registry that the host's settings do not name.
        """
        if not engine.is_podman or registry_of(name):
            return False
        entry = read_json(self._register).get(f"{engine.program} {local['Id']}")
        if not entry or _full_name(name) in map(_full_name, entry["names"]):
            return False
        settings = json.loads(await engine.call("info", "--format={{json .Registries}}")) or {}
        return set(settings.get("search") or ()).isdisjoint(map(registry_of, entry["names"]))

    def _check_login(self, engine: Engine, name: str, login: str) -> None:
        """Raises `Failure` only if the registry refuses it, since a registry may be away.

        A pull cannot tell: Docker does not ask the registry about a digest that it has.
        """
        registry = registry_of(name) or DOCKER_HUB
        key = registry, hashlib.sha256(login.encode()).digest()
        if key in self._checked_logins:
            return
        user, _, password = login.partition(":")
        if not (user and password):
            raise Failure("its registry_login is not user:password")
        words = "login", f"--username={user}", "--password-stdin", registry
        try:
            with self._logged_in(registry, login) as variables:
                engine.run(*words, timeout=LOGIN_TIMEOUT, stdin=password, variables=variables)
        except Failure as failure:
            if _REFUSED.search(str(failure)):
                raise
        self._checked_logins.add(key)

    def _pull(self, engine: Engine, name: str, login: str) -> str:
        """Returns the name under which it was pulled."""
        if login and not registry_of(name):
            name = on_docker_hub(name)
        with self._logged_in(registry_of(name), login) as variables:
            try:
                engine.run("pull", "--quiet", name, timeout=PULL_TIMEOUT, variables=variables)
            except Failure as failure:
                # Podman has no default registry, unless the host's settings name one.
                if registry_of(name) or "short-name" not in str(failure):
                    raise
                return self._pull(engine, on_docker_hub(name), login)
        return name

    @contextlib.contextmanager
    def _logged_in(self, registry: str | None, login: str) -> Iterator[dict[str, str]]:
        """The variables that give one pull the login, so that no other project's pull has it."""
        if not login:
            yield {}
            return
        folder = Path(tempfile.mkdtemp(prefix="login-", dir=self._folder.path))
        names = [registry, "https://index.docker.io/v1/"] if registry == DOCKER_HUB else [registry]
        entry = {"auth": base64.b64encode(login.encode()).decode()}
        try:
            write_json(
                folder / "config.json", {"auths": dict.fromkeys(names, entry)}, durable=False
            )
            yield {"DOCKER_CONFIG": str(folder), "REGISTRY_AUTH_FILE": str(folder / "config.json")}
        finally:
            shutil.rmtree(folder)

    def _register_pull(self, engine: Engine, image: Image, name: str, is_new: bool) -> None:
        register = read_json(self._register)
        key = f"{engine.program} {image.id}"
        if is_new:
            register[key] = {"engine": asdict(engine), "id": image.id, "names": [], "digests": []}
        if entry := register.pop(key, None):  # put last, as the most recent
            entry["names"] = sorted({*entry["names"], name})
            entry["digests"] = sorted({*entry["digests"], image.digest})
            write_json(self._register, {**register, key: entry}, durable=False)

    async def prune(self, revisions: list[Json]) -> None:
        """Keep what these revisions and their services' last good ones need, and a few more."""
        if self._fetching or self._removing.locked():
            return
        digests = {each.get(key) for each in revisions for key in ("digest", "last_good_digest")}
        unpinned = {each["run"].get("image") for each in revisions if not each.get("digest")}
        unpinned |= {on_docker_hub(name) for name in unpinned if name}
        unused = {
            key: entry
            for key, entry in read_json(self._register).items()
            if digests.isdisjoint(entry["digests"]) and unpinned.isdisjoint(entry["names"])
        }
        async with self._removing:
            for key in list(unused)[:-SPARE_IMAGES]:
                try:
                    await _remove(unused[key])
                except (Failure, OSError) as problem:
                    log.warning("Cannot remove the image %s: %s", unused[key]["id"], problem)
                    continue
                register = read_json(self._register)
                register.pop(key, None)
                write_json(self._register, register, durable=False)


async def _remove(entry: Json) -> None:
    """Without force, so the engine keeps an image that any container uses."""
    engine = Engine(**entry["engine"])
    if not (found := await engine.inspect("image", entry["id"])):
        return
    tags = found.get("RepoTags") or []
    if set(map(_full_name, tags)) <= set(map(_full_name, entry["names"])):  # nobody added a tag
        for name in [*tags, entry["id"]]:
            await engine.call_if_present("rmi", name)


def _full_name(name: str) -> str:
    name = name.removeprefix(f"{DOCKER_HUB}/")
    name = name if registry_of(name) else on_docker_hub(name)
    return f"{name}:latest" if repository_of(name) == name else name


def _is_built_here(found: Json, name: str) -> bool:
    """Docker gives such an image no digest, and podman puts it under `localhost/`."""
    names = (f"localhost/{repository_of(name)}", repository_of(name))
    under_localhost = [repository_of(tag) for tag in found.get("RepoTags") or ()]
    return not found.get("RepoDigests") or any(
        each.startswith("localhost/") and each in names for each in under_localhost
    )


def _digest_of(found: Json, name: str) -> str:
    """The digest under which the registry of `name` has it."""
    repository = repository_of(_full_name(name))
    known = [each.partition("@") for each in found.get("RepoDigests") or ()]
    digests = [digest for each, _, digest in known if repository_of(_full_name(each)) == repository]
    digests = digests or [digest for _, _, digest in known]  # podman may have followed an alias
    return found["Digest"] if found.get("Digest") in digests else next(iter(digests), "")


def _login(revision: Json) -> str:
    if not (login := revision["run"].get("registry_login")):
        return ""
    # A value that was read from a file usually ends with a line break.
    return str(revision["secrets"].get(login["secret"], "")).rstrip("\r\n")
