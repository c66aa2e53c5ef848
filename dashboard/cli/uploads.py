"""`artifact: {path: ...}` becomes a digest before documents are planned or sent."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from dashboard.cli import terminal
from dashboard.cli.client import Client
from dashboard.cli.files import Batch, artifact_with_path
from dashboard.display.amounts import amount
from placement.spec.errors import Invalid, Problem

FOLDER_NAME = "folder.tar"  # not the folder's own, which differs between checkouts
NAMES_SHOWN = 5


class Content(NamedTuple):
    path: Path
    name: str
    sha256: str
    size: int
    file: IO[bytes]
    left_out: list[str]


@contextmanager
def packed(batch: Batch) -> Iterator[dict[tuple[str, str], Content]]:
    """Replaces each `path` in the batch. Gives what to upload, by project and digest."""
    by_path: dict[Path, Content] = {}
    needed = {}
    with ExitStack() as files:
        for index, document in enumerate(batch.documents):
            if not (artifact := artifact_with_path(document)):
                continue
            with batch.locating_errors(), _as_path_problem(index):
                path = _path(artifact)
                content = by_path[path] = by_path.get(path) or _read(path, files)
            upload = {"upload": content.name, "sha256": content.sha256}
            batch.documents[index] = document | {"run": document["run"] | {"artifact": upload}}
            needed[str(document.get("project") or "default"), content.sha256] = content
        yield needed


def upload(api: Client, needed: dict[tuple[str, str], Content]) -> None:
    for (project, sha256), content in needed.items():
        announcement = {"sha256": sha256, "size": content.size}
        if api.post("uploads/", announcement, project=project)["stored"]:
            continue
        terminal.note(f"Uploading {content.path} ({amount(content.size, 'memory')}).")
        if content.left_out:
            terminal.note(f"Left out: {terminal.some(content.left_out, NAMES_SHOWN)}.")
        content.file.seek(0)
        api.put_file(f"uploads/{sha256}/", content.file, content.size, project=project)


@contextmanager
def _as_path_problem(index: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        raise Invalid(Problem(f"{cause}.", "run.artifact.path", index)) from None
    except ValueError as error:
        raise Invalid(Problem(f"{error}.", "run.artifact.path", index)) from None


def _path(artifact: dict[str, Any]) -> Path:
    if others := [name for name in artifact if name != "path" and artifact[name] is not None]:
        raise ValueError(f"Cannot be combined with {others[0]}")
    if not (isinstance(artifact["path"], str) and artifact["path"]):
        raise ValueError("Must be the path of a file or a folder")
    return Path(artifact["path"])


def _read(path: Path, files: ExitStack) -> Content:
    from dashboard.cli.packing import is_private, pack, require_small

    file: IO[bytes]
    try:
        size = path.stat().st_size
        if is_private(path.name):
            raise ValueError("is never uploaded. Put its values into secrets")
        if path.is_dir():
            file, name = files.enter_context(tempfile.TemporaryFile()), FOLDER_NAME  # noqa: SIM115
            left_out = pack(path, file)
            size = file.tell()
        elif path.is_file() and size:
            file, name, left_out = files.enter_context(path.open("rb")), path.name, []
        else:
            raise ValueError("is empty, or is neither a file nor a folder")
        require_small(size)
    except ValueError as error:
        raise ValueError(f"{path} {error}") from None
    file.seek(0)
    sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return Content(path, name, sha256, size, file, left_out)
