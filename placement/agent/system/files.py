"""Writing files so that neither a crash nor a reader finds them half written."""

from __future__ import annotations

import contextlib
import functools
import json
import logging
import os
import queue
import subprocess
import threading
from pathlib import Path, PurePosixPath

from ..values import Json

log = logging.getLogger("berth.agent")
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def replace_inside(root: Path, name: str, content: bytes, mode: int) -> None:
    """Readers see the old file or the new one, which belongs to the owner of `root`.

    The instance may have put links anywhere in `root`, so none is followed.
    """
    *folders, leaf = PurePosixPath(name).parts
    with contextlib.ExitStack() as opened:
        opened.callback(os.close, folder := os.open(root, _FOLDER))
        owner = os.fstat(folder)
        for each in folders:
            opened.callback(os.close, folder := os.open(each, _FOLDER, dir_fd=folder))
        draft = f".berth-{os.urandom(8).hex()}"
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
        try:
            with open(descriptor, "wb") as file:
                file.write(content)
                if os.geteuid() == 0:
                    os.fchown(descriptor, owner.st_uid, owner.st_gid)
                os.fchmod(descriptor, mode)
            os.rename(draft, leaf, src_dir_fd=folder, dst_dir_fd=folder)
        except OSError:
            os.unlink(draft, dir_fd=folder)
            raise


def overwrite(path: Path, content: bytes) -> None:
    """For a file that is mounted into a container, which would not see a new file of that name.

    One write covers all of the old content, so that no reader sees its end after the new content.
    """
    with open(os.open(path, os.O_WRONLY | os.O_NOFOLLOW), "wb") as file:
        old_size = min(os.fstat(file.fileno()).st_size, len(content) + 2**20)
        file.write(content.ljust(old_size, b"\n"))
        file.truncate(len(content))


def read_json(path: Path) -> Json:
    """Empty if it is absent, or a power cut came before it reached the disk."""
    try:
        return dict(json.JSONDecoder().raw_decode(path.read_bytes().decode())[0])
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}


def write_json(path: Path, value: Json, *, durable: bool = True) -> None:
    replace_file(path, json.dumps(value).encode(), 0o600, durable=durable)


def replace_file(path: Path, content: bytes, mode: int = 0o644, *, durable: bool = True) -> None:
    """Whole or not at all, even if the agent crashes. If `durable`, a power cut is safe too."""
    draft = path.with_name(f"{path.name}.new")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
        file.write(content)
    if durable:
        sync(draft)
    draft.replace(path)
    if durable:
        sync(path.parent)


def overwrite_json(path: Path, value: Json) -> None:
    """One write in place, which needs no new space. `read_json` ignores what is left behind it."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
    try:
        os.write(descriptor, json.dumps(value).encode())
    finally:
        os.close(descriptor)


def sync(*paths: Path) -> None:
    for path in paths:
        try:
            descriptor = os.open(path, os.O_RDONLY)
        except FileNotFoundError:
            continue
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def sync_later(*paths: Path) -> None:
    """For when nothing waits. One thread does all of these, since starting one each is slow."""
    _sync_queue().put(paths)


@functools.cache
def _sync_queue() -> queue.SimpleQueue[tuple[Path, ...]]:
    waiting: queue.SimpleQueue[tuple[Path, ...]] = queue.SimpleQueue()

    def work() -> None:
        while paths := waiting.get():
            try:
                sync(*paths)
            except OSError as error:
                log.error("Cannot write %s to the disk: %s", paths[0], error)

    threading.Thread(target=work, daemon=True).start()
    return waiting


def oldest_first(folder: Path) -> list[Path]:
    return sorted(folder.iterdir(), key=lambda path: path.lstat().st_mtime)


def delete_trees(path: Path, *more: Path) -> str:
    """Returns what went wrong. It follows no link, and enters no other file system.

    Unlike shutil, these programs cope with a tree of any depth.
    """
    paths = [path, *more]
    if os.geteuid() != 0 and (real := [each for each in paths if not each.is_symlink()]):
        subprocess.run(["chmod", "-R", "u+rwX", *real], capture_output=True)
    done = subprocess.run(["find", *paths, "-xdev", "-delete"], capture_output=True)
    return done.stderr.decode(errors="replace").partition("\n")[0][:500]
