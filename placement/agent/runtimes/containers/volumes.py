"""The folders that a stateful container keeps, inside its instance's data folder."""

from __future__ import annotations

import os
import posixpath
import re
import shutil
import stat
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from ...system.files import sync
from ...system.users import WIDE, Owner, change_owners
from ...values import Failure, Json
from .image_files import ImageFiles
from .images import Image
from .owners import RANGE_SIZE, RANGES, move_to_range, resolve_user

VOLUMES = ".volumes"
_MOUNTABLE = re.compile(r"/[^,:\x00-\x1f]+")


def kept_paths(run: Json, image: Image) -> list[str]:
    """`run.volumes`, and each VOLUME of the image that nothing else is mounted on."""
    others = [*run["scratch"], *(each["target"] for each in run["mounts"]), "/berth/data"]
    paths = {*listed_paths(run), *map(_normal, image.volumes)} - set(map(_normal, others))
    for path in paths:
        if not _MOUNTABLE.fullmatch(path):
            raise Failure(f"The image's VOLUME {path!r} cannot be mounted")
    return sorted(paths)


def listed_paths(run: Json) -> list[str]:
    return sorted(map(_normal, run.get("volumes", ())))


def folder_of(data: Path, path: str) -> Path:
    return data / VOLUMES / quote(path.lstrip("/"), safe="")


def _normal(path: str) -> str:
    return posixpath.normpath("/" + path.lstrip("/"))


def prepare_volumes(data: Path, paths: list[str], files: ImageFiles, user: str, first: int) -> None:
    """Blocks. No container of the instance may be running. `first` is the host's id for root."""
    owner = resolve_user(user, files.text)
    if first and max(owner) >= RANGE_SIZE:
        raise Failure(f"The user {user} is outside the {RANGE_SIZE} ids that a container has")
    if RANGES.start <= owner.uid < WIDE.stop:
        raise Failure(f"The id of the user {user} is one of those that Berth gives to projects")
    if os.geteuid() == 0:
        move_to_range(data, first)
    else:  # it cannot give folders away, so they are open to all, behind a closed one
        data.parent.chmod(0o700)
        _open_to_all(data)
    _give_to(owner, first, data)  # before new volumes get the image's own owners
    if paths and not _is_folder(data / VOLUMES):
        (data / VOLUMES).mkdir(0o711)
        _own(data / VOLUMES, Owner(first, first))
    # Inner ones first. Otherwise, after a crash, an outer one's files would pass for data.
    for path in sorted(paths, reverse=True):
        if not _is_folder(folder_of(data, path)):
            _create(folder_of(data, path), path, files, owner, first)
    for path in paths:
        _give_to(owner, first, folder_of(data, path))
        for inner in map(PurePosixPath, paths):
            if inner.parent == PurePosixPath(path):
                _make_mount_point(folder_of(data, path) / inner.name, owner.moved(first))


def _give_to(owner: Owner, first: int, folder: Path) -> None:
    """A container that starts as root sets its owners itself. Any other can use only its own."""
    if owner.uid and os.geteuid() == 0 and folder.stat().st_uid != owner.uid + first:
        change_owners(folder, lambda _: owner.moved(first))


def _make_mount_point(folder: Path, owner: Owner) -> None:
    """The engine would give it to root, and a revision without the inner volume needs to write."""
    if not os.path.lexists(folder):
        folder.mkdir(0o755)
        _own(folder, owner)


def _is_folder(path: Path) -> bool:
    """The container can write here. Mounting a link that it left would give it the host's files."""
    try:
        mode = path.lstat().st_mode
    except FileNotFoundError:
        return False
    if not stat.S_ISDIR(mode):
        raise Failure(f"{path} must be a folder, and is a file or a link")
    return True


def _create(folder: Path, path: str, files: ImageFiles, user: Owner, first: int) -> None:
    """As an engine's own volume does, it begins with what the image has there."""
    draft = folder.with_name("%new")  # no path is quoted to this
    if _is_folder(draft):
        shutil.rmtree(draft)
    draft.mkdir(0o755)
    if not files.copy_folder(path, draft, lambda each, owner: _own(each, owner.moved(first))):
        _own(draft, user.moved(first))
    sync(draft)
    draft.rename(folder)
    sync(folder.parent, folder.parent.parent)


def _own(path: Path, owner: Owner) -> None:
    if os.geteuid() == 0:
        os.chown(path, *owner, follow_symlinks=False)
    elif not path.is_symlink():
        _open_to_all(path)


def _open_to_all(path: Path) -> None:
    found = path.stat()
    if found.st_uid == os.geteuid():
        path.chmod(found.st_mode | (0o777 if path.is_dir() else 0o666))
