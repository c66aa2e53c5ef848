"""Refuses a start that would find a path empty although the instance has had data there."""

from __future__ import annotations

import os
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from ...system.data_records import has_files
from ...system.files import read_json, write_json
from ...values import Failure, Json
from .volumes import VOLUMES, folder_of

REMEMBERED = 50  # of the layouts that an instance has run with


class Layout(NamedTuple):
    """What one start keeps."""

    revision: int
    image: str  # its id
    paths: list[str]
    listed: list[str]  # those in `run.volumes`. Only the image's VOLUME keeps the others


def refuse_dropped_data(data: Path, layout: Layout, record: Path) -> None:
    """The server asks before a listed volume is dropped, but does not know an image's own.

    Going back to what has run here before is allowed, so that a rollback always starts.
    """
    earlier = [Layout(*each) for each in _noted(data, record).get("layouts", ())]
    if not earlier or layout.revision < (last := earlier[-1]).revision:
        return
    if any((each.image, each.paths) == (layout.image, layout.paths) for each in earlier):
        return
    for path in sorted({*last.paths} - {*last.listed, *layout.paths}):
        if (folder := folder_of(data, path)).is_dir() and has_files(folder):
            raise Failure(
                f"It would start without its data in {path}, which only a VOLUME of its image has "
                f"kept. Add {path} to run.volumes, or move {folder} away to do without that data"
            )


def refuse_lost_data(data: Path, paths: list[str], record: Path) -> None:
    known = _noted(data, record).get("volumes", {})
    for path in paths:
        folder = folder_of(data, path)
        exists = os.path.lexists(folder)
        # A container may empty its volume, but cannot replace it as an unmounted disk does.
        replaced = exists and known.get(path) != folder.lstat().st_ino and not has_files(folder)
        if path in known and (replaced or not exists):
            raise Failure(
                f"Its volume {path} is gone, and it does not start without it. Put it back at "
                f"{folder}, or delete {record} to start with an empty one"
            )
        if not exists and (hidden := _hidden_by(data, path, paths)):
            raise Failure(
                f"The new volume {path} would hide the data in {hidden}. Move that data into "
                f"{folder}, or make that folder to start with an empty one"
            )


def note_volumes(data: Path, layout: Layout, record: Path) -> None:
    noted = _noted(data, record)
    inodes = {path: folder_of(data, path).lstat().st_ino for path in layout.paths}
    earlier = [each for each in noted.get("layouts", ()) if each != list(layout)]
    found = {
        "data": data.stat().st_ino,
        "volumes": noted.get("volumes", {}) | inodes,
        "layouts": [*earlier, list(layout)][-REMEMBERED:],
    }
    if found != noted:
        record.parent.mkdir(parents=True, exist_ok=True)
        write_json(record, found)


def _noted(data: Path, record: Path) -> Json:
    """A copy of the data folder, as after a move, is taken as it is."""
    noted = read_json(record)
    return noted if noted.get("data") == data.stat().st_ino else {}


def _hidden_by(data: Path, new: str, paths: list[str]) -> Path | None:
    """A folder with files that the container had at or below `new`, and would no longer see."""
    for folder in sorted((data / VOLUMES).glob("[!%]*")):
        old = PurePosixPath("/", unquote(folder.name))
        if old in PurePosixPath(new).parents:
            place = folder / PurePosixPath(new).relative_to(old)
        elif PurePosixPath(new) in old.parents and str(old) not in paths:
            place = folder
        else:
            continue
        if os.path.realpath(place) == str(place) and place.is_dir() and has_files(place):
            return place
    return None
