"""Each project's own user id, and how a process becomes it."""

from __future__ import annotations

import contextlib
import functools
import grp
import hashlib
import os
import pwd
import stat
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..values import Failure
from . import linux, namespaces, procfs
from .files import read_json, write_json

# Ranges that neither distributions nor systemd hand out. The second is for an agent inside a
# container, where only 16-bit ids exist.
WIDE = range(0x7000_0000, 0x7FFE_0000)
NARROW = range(60_706, 61_184)

_CANNOT_MOUNT = (
    "berth: only relative paths will work here. This project's user may not enter {}, and the "
    "agent may not mount a way through. Give the agent a --data folder elsewhere.\n"
)


class Owner(NamedTuple):
    uid: int
    gid: int

    def moved(self, by: int) -> Owner:
        return Owner(self.uid + by, self.gid + by)


def project_uid(register: Path, project: str) -> int:
    return allocate_id(register, project, _project_ids())


def allocate_id(register: Path, project: str, ids: range) -> int:
    """Derived from the name, so that agents agree, and recorded in `register` against clashes."""
    known = read_json(register)
    if project not in known:
        preferred = int.from_bytes(hashlib.sha256(project.encode()).digest()[:8], "big")
        tried = (ids[(preferred + step) % len(ids)] for step in range(len(ids)))
        known[project] = next((each for each in tried if each not in known.values()), None)
        if known[project] is None:
            raise Failure("No user id is left for another project")
        write_json(register, known)
    return int(known[project])


def _project_ids() -> range:
    """`WIDE`, unless the agent is in a user namespace that lacks those ids."""
    lines = procfs.read("/proc/self/uid_map").splitlines()
    spans = [map(int, line.split()) for line in lines]
    has_wide = any(first <= WIDE.start and WIDE.stop <= first + count for first, _, count in spans)
    return WIDE if has_wide or not spans else NARROW


def closed_parent(path: str) -> str | None:
    """The outermost folder above a path that a project's user may not enter, if any."""
    parent = "/"
    for name in os.path.realpath(path).split("/")[:-1]:
        parent = os.path.join(parent, name)
        try:
            if not os.stat(parent).st_mode & stat.S_IXOTH:
                return parent
        except OSError:
            break
    return None


def chown_tree(folder: Path, uid: int) -> None:
    """Give all that is in it to a user and that user's own group."""
    gid = uid
    if uid not in WIDE:  # which only projects have, and looking up an unknown id is slow
        with contextlib.suppress(KeyError):
            gid = pwd.getpwuid(uid).pw_gid
    change_owners(folder, lambda _: Owner(uid, gid))


def change_owners(folder: Path, new: Callable[[Owner], Owner]) -> None:
    """Follows no link, and changes the top last, so that an interrupted call is repeated."""
    names_seen: Counter[int] = Counter()
    for _, folders, files, parent in os.fwalk(folder):
        for name in folders + files:
            found = os.stat(name, dir_fd=parent, follow_symlinks=False)
            if found.st_nlink > 1 and not stat.S_ISDIR(found.st_mode):
                names_seen[found.st_ino] += 1
                if names_seen[found.st_ino] < found.st_nlink:
                    continue  # until all its names are found here, it may belong elsewhere too
            owner = new(Owner(found.st_uid, found.st_gid))
            os.chown(name, *owner, dir_fd=parent, follow_symlinks=False)
    found = folder.lstat()
    os.chown(folder, *new(Owner(found.st_uid, found.st_gid)), follow_symlinks=False)


class Account(NamedTuple):
    name: str
    uid: int
    gid: int
    groups: list[int]
    home: str
    listed: bool  # whether the host's own user database has it


def project_account(project: str, uid: int, home: str) -> Account:
    return Account(_user_name(project), uid, uid, [], home, listed=False)


@functools.cache
def _user_name(project: str) -> str:
    """Cached, because every user database of the host is asked before a name counts as unused."""
    try:
        pwd.getpwnam(project)
    except KeyError:
        return project
    return f"berth-{project}"


def existing_account(user: str) -> Account:
    """`user` is a name or an id, and may have a group after a colon."""
    name, _, group = user.partition(":")
    try:
        found = pwd.getpwuid(int(name)) if name.isdigit() else pwd.getpwnam(name)
        gid = int(group) if group.isdigit() else grp.getgrnam(group)[2] if group else found.pw_gid
    except (KeyError, OverflowError):
        raise Failure(f"This host has no account {user}") from None
    if os.geteuid() not in (0, found.pw_uid):
        raise Failure(f"This host's agent is not root, so it cannot run anything as {user}")
    groups = os.getgrouplist(found.pw_name, gid)
    return Account(found.pw_name, found.pw_uid, gid, groups, found.pw_dir, listed=True)


class User:
    """An account, with the folders that it must be able to reach."""

    def __init__(self, account: Account, folders: list[str]) -> None:
        self.account = account
        self.uid = account.uid
        self._blocked = {folder: found for folder in folders if (found := closed_parent(folder))}

    def become(self, folder: str) -> None:
        """Runs in the child, between fork and exec."""
        if self.uid != 0:
            self._restrict_view()
        os.chdir(folder)
        os.setgroups(self.account.groups)
        os.setgid(self.account.gid)
        os.setuid(self.uid)
        os.umask(0o027)
        linux.forbid_new_privileges()

    def _restrict_view(self) -> None:
        try:
            linux.unshare_mounts()
        except OSError:
            if self._blocked:
                os.write(2, os.fsencode(_CANNOT_MOUNT.format(next(iter(self._blocked.values())))))
            return
        namespaces.show_only(self._blocked)
        if self.account.listed:
            namespaces.hide_processes()
        else:
            namespaces.add_account_and_hide_processes(
                self.account.name, self.uid, self.account.home
            )
