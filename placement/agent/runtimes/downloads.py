"""Downloading one artifact. It is trusted for its digest, wherever it came from."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Iterator
from importlib import resources
from pathlib import Path
from urllib.parse import urlsplit

from ..system.files import sync
from ..tasks import in_thread
from ..values import Failure, Json, RetryableFailure, describe_exit
from . import archives

STEP_BYTES, STEP_SECONDS = 2**18, 120.0  # a download that is slower than this is given up
# Read now, since the agent's file may be replaced or removed while it runs.
_URL_READER = resources.files(__name__.rpartition(".")[0]).joinpath("url_reader.py").read_text()


def download(artifact: Json, name: str, target: Path, tls: Json | None) -> None:
    """Blocks. `tls` has the agent's options `insecure` and `ca_file`."""
    parts = urlsplit(artifact["url"])
    if parts.scheme not in ("http", "https"):
        raise Failure("An artifact's URL starts with http:// or https://")
    parts = parts._replace(netloc=parts.netloc.rpartition("@")[2])
    shown = parts._replace(query="", fragment="").geturl()  # the rest may hold a password
    with _partial_file(target, shown) as partial:
        _require_digest(artifact, _save(artifact, partial, tls), shown)
        _keep(partial, name, target)


async def download_upload(artifact: Json, parts: AsyncIterator[bytes], target: Path) -> None:
    digest, shown = hashlib.sha256(), f"the upload {artifact['upload']}"
    with _partial_file(target, shown) as partial:
        with partial.open("wb") as file:
            async for part in parts:
                digest.update(part)
                await in_thread(file.write, part)
                _require_size(file.tell())
        _require_digest(artifact, digest.hexdigest(), shown)
        await in_thread(_keep, partial, artifact["upload"], target)


@contextlib.contextmanager
def _partial_file(target: Path, shown: str) -> Iterator[Path]:
    """Where to download to. Errors become `RetryableFailure` if another try may succeed."""
    partial = target.with_name(f"{os.urandom(8).hex()}.part")
    try:
        yield partial
    except OSError as error:
        raise RetryableFailure(f"Cannot fetch {shown}: {error}") from None
    except ValueError as error:
        raise Failure(f"Cannot fetch {shown}: {error}") from None
    finally:
        partial.unlink(missing_ok=True)


def _require_digest(artifact: Json, found: str, shown: str) -> None:
    if found != (sha256 := artifact["sha256"].lower()):
        raise Failure(f"Wrong digest: {shown} has sha256 {found}, not {sha256}")


def _require_size(size: int) -> None:
    if size > archives.MAX_BYTES:
        raise ValueError(f"it is above {archives.MAX_BYTES >> 30} GiB")


def _keep(partial: Path, name: str, target: Path) -> None:
    archives.check(partial, name)
    sync(partial)
    partial.rename(target)


def _save(artifact: Json, target: Path, tls: Json | None) -> str:
    order = {"url": artifact["url"], "headers": artifact.get("headers", {}), "tls": tls or {}}
    order |= {"step_bytes": STEP_BYTES, "step_seconds": STEP_SECONDS}
    with target.open("wb") as file:
        done = subprocess.run(
            [sys.executable, "-ISB", "-c", _URL_READER],
            input=json.dumps({**order, "most_bytes": archives.MAX_BYTES}).encode(),
            stdout=file,
            stderr=subprocess.PIPE,
        )
    if done.returncode == -signal.SIGALRM:
        raise TimeoutError(f"less than {STEP_BYTES >> 10} KiB came in {STEP_SECONDS:g}s")
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()[-500:]
        problem = ValueError if done.returncode == os.EX_DATAERR else OSError
        raise problem(said or f"the download {describe_exit(done.returncode)}")
    digest = hashlib.sha256()
    with target.open("rb") as file:
        while data := file.read(2**16):
            digest.update(data)
    return digest.hexdigest()
