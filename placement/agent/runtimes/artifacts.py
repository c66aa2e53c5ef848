"""The cache of verified artifacts."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from ..control.uploads import Uploads
from ..tasks import in_thread
from ..values import Json
from .downloads import download, download_upload

SPARE_FILES = 8  # kept beyond those in use, so that a rollback needs no download
SPARE_BYTES = 2 * 2**30


def file_name(revision: Json) -> str:
    """What an artifact that is no archive is called in the working folder."""
    artifact = revision["run"]["artifact"]
    name = PurePosixPath(artifact.get("upload") or unquote(urlsplit(artifact["url"]).path)).name
    return name if name not in ("", "..") else "artifact"


class Artifacts:
    def __init__(self, folder: Path, tls: Json, uploads: Uploads) -> None:
        self.folder = folder
        self.tls = tls
        self.uploads = uploads
        self._downloads: dict[tuple[Path, str], asyncio.Future[None]] = {}

    def path(self, revision: Json) -> Path | None:
        # By project too: knowing a digest must not be enough to read another project's artifact.
        artifact = revision["run"].get("artifact")
        return artifact and self.folder / f"{revision['project']}-{artifact['sha256'].lower()}"

    async def fetch(self, revision: Json) -> None:
        path = self.path(revision)
        if not path:
            return
        if path.exists():
            os.utime(path)
            return
        artifact = revision["run"]["artifact"]
        key = path, repr(artifact)  # a download with other credentials may end differently
        if key not in self._downloads:
            self._downloads[key] = self._download(revision, path)
            self._downloads[key].add_done_callback(lambda _: self._downloads.pop(key).exception())
        await asyncio.shield(self._downloads[key])

    def _download(self, revision: Json, path: Path) -> asyncio.Future[None]:
        artifact = revision["run"]["artifact"]
        if artifact.get("upload"):
            project = revision.get("project_name") or revision["project"]
            parts = self.uploads.parts(project, artifact["sha256"])
            return asyncio.ensure_future(download_upload(artifact, parts, path))
        return in_thread(download, artifact, file_name(revision), path, self.tls)

    def prune(self, in_use: Iterable[Json]) -> None:
        """A download may take hours, so this does not wait for those that are running."""
        needed = {self.path(revision) for revision in in_use}
        needed |= {path for path, _ in self._downloads}
        spare = [path for path in self.folder.iterdir() if path not in needed]
        if self._downloads:
            spare = [path for path in spare if path.suffix != ".part"]
        spare.sort(key=lambda path: path.lstat().st_mtime, reverse=True)
        total = 0
        for count, path in enumerate(spare, 1):
            total += path.stat().st_size
            if path.suffix == ".part" or count > SPARE_FILES or (count > 1 and total > SPARE_BYTES):
                path.unlink()
