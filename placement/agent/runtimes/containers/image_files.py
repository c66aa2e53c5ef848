"""Reading files out of an image, through a container that is never started."""

from __future__ import annotations

import contextlib
import os
import posixpath
import re
import shutil
import subprocess
import tarfile
from collections.abc import Callable, Container, Generator, Iterator
from pathlib import Path, PurePosixPath

from ...system.users import Owner
from ...values import Failure
from .engine import Engine

LONGEST_TEXT = 2**20
_MOST_LINKS = 8
_NO_SUCH_PATH = re.compile(r"no such container:path|could not (find|be found)", re.IGNORECASE)

Member = tuple[tarfile.TarFile, tarfile.TarInfo]


class ImageFiles:
    """Blocks. The container is made when it is first needed, and removed by `close`."""

    def __init__(self, engine: Engine, image: str, name: str) -> None:
        self._engine, self._image, self._name = engine, image, name
        self._exists = False
        self._copied = ""  # the last path, once its links were followed

    def close(self) -> None:
        if self._exists:
            self._engine.run("rm", "--force", "--volumes", self._name)

    def has(self, path: str) -> bool:
        return any(True for _ in self._members(path))

    def text(self, path: str) -> str:
        """Empty if the image has no such file."""
        for archive, member in self._members(path):
            file = archive.extractfile(member) if member.isfile() else None
            return file.read(LONGEST_TEXT).decode(errors="replace") if file else ""
        return ""

    def copy_folder(self, path: str, target: Path, own: Callable[[Path, Owner], None]) -> bool:
        """Into an empty folder. Returns whether the image has it. No setuid bit is kept."""
        folders, files = {target}, set()
        modes, owners = dict[Path, int](), dict[Path, Owner]()
        for archive, member in self._members(path):
            place = _below(target, member.name)
            if place == target and not member.isdir():
                raise Failure(f"{path} is a file in the image, and a volume is a folder")
            # Only folders that were made here are entered, so no link is ever followed.
            if place != target and (place.parent not in folders or os.path.lexists(place)):
                continue
            if member.isdir():
                place.mkdir(exist_ok=True)
                folders.add(place)
            elif member.isfile() and (source := archive.extractfile(member)):
                with place.open("xb") as file:
                    shutil.copyfileobj(source, file)
                    file.flush()
                    os.fsync(file.fileno())
                files.add(place)
            elif member.issym():
                place.symlink_to(member.linkname)
            elif member.islnk() and _below(target, member.linkname) in files:
                os.link(_below(target, member.linkname), place)
            else:
                continue
            if not member.issym():
                modes[place] = member.mode & (0o3777 if member.isdir() else 0o777)
            owners[place] = Owner(member.uid, member.gid)
        if owners and self._engine.is_podman:  # its `cp` gives every file to root
            owners.update(self._exported_owners(target, owners))
        for place, owner in owners.items():
            if place in modes:
                place.chmod(modes[place])
            own(place, owner)
        return bool(owners)

    def _exported_owners(self, target: Path, places: Container[Path]) -> dict[Path, Owner]:
        """Of the files in the folder that was last copied, from the whole image's archive."""
        found = {}
        for _, member in self._archive(self._copied, "export", self._name):
            name = PurePosixPath("/", member.name)
            if name.is_relative_to(self._copied):
                place = target / name.relative_to(self._copied)
                found[place] = Owner(member.uid, member.gid)
        return {place: owner for place, owner in found.items() if place in places}

    def _members(self, path: str, links: int = 0) -> Iterator[Member]:
        self._copied = path
        with contextlib.closing(self._archive(path, "cp", f"{self._name}:{path}", "-")) as members:
            for position, (archive, member) in enumerate(members):
                if position == 0 and member.issym() and links < _MOST_LINKS:
                    target = posixpath.join(posixpath.dirname(path), member.linkname)
                    yield from self._members(posixpath.normpath(target), links + 1)
                    return
                yield archive, member

    def _archive(self, path: str, *command: str) -> Generator[Member, None, None]:
        self._create()
        with subprocess.Popen(
            [self._engine.program, *command],
            env=self._engine.environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as copy:
            assert copy.stdout
            broken = ""
            try:
                with tarfile.open(fileobj=copy.stdout, mode="r|") as archive:
                    for member in archive:
                        yield archive, member
            except tarfile.TarError as error:
                broken = str(error)
            said = copy.communicate()[1].decode(errors="replace").strip()
        if (copy.returncode or broken) and not _NO_SUCH_PATH.search(said):
            raise Failure(f"Cannot read {path} from the image: {said[-500:] or broken}")

    def _create(self) -> None:
        if self._exists:
            return
        options = ["--image-volume=ignore"] if self._engine.is_podman else []
        options += ["--network=none", "--user=0", "--entrypoint=none", "--pull=never"]
        create = ("create", f"--name={self._name}", *options, self._image)
        self._exists = True
        try:
            self._engine.run(*create)
        except Failure:
            self.close()  # an agent that was killed here has left one behind
            self._engine.run(*create)


def _below(target: Path, name: str) -> Path:
    """The engine puts everything under the folder's own name, which is left out."""
    return target.joinpath(*posixpath.normpath(f"/{name}").split("/")[2:])
