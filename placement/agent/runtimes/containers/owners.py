"""Which of the host's ids a container's users have, and giving folders to them."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from ...system.users import Owner, change_owners
from ...values import Failure

RANGE_SIZE = 65_536
# The first id of each project's range: above what /etc/subuid is given, and below `users.WIDE`.
RANGES = range(0x6000_0000, 0x7000_0000, RANGE_SIZE)


def has_user_namespaces() -> bool:
    limit = Path("/proc/sys/user/max_user_namespaces")
    allowed = limit.exists() and int(limit.read_text()) > 0
    # An agent that is inside a user namespace itself has too few ids.
    has_all_ids = allowed and Path("/proc/self/uid_map").read_text().split()[-1] == str(2**32 - 1)
    return has_all_ids and os.geteuid() == 0


def resolve_user(user: str, read: Callable[[str], str]) -> Owner:
    """The ids of `NAME[:GROUP]` in an image, whose files `read` gives."""
    name, _, group = user.partition(":")
    if name in ("", "root") and not group:
        return Owner(0, 0)
    account = None if name.isdigit() and group else _entry(read("/etc/passwd"), name)
    if not (account or name.isdigit()):
        raise Failure(f"The image has no user {name}")
    uid, gid = (int(account[2]), int(account[3])) if account else (int(name), 0)
    if group.isdigit():
        return Owner(uid, int(group))
    if group and not (account := _entry(read("/etc/group"), group)):
        raise Failure(f"The image has no group {group}")
    return Owner(uid, int(account[2]) if group and account else gid)


def _entry(table: str, name: str) -> list[str] | None:
    rows = [row for line in table.splitlines() if len(row := line.split(":")) > 3]
    return next((row for row in rows if row[2 if name.isdigit() else 0] == name), None)


def move_to_range(folder: Path, first: int) -> None:
    """Keep each file's owner as the container sees it, after a change of engine or of host."""
    top = folder.stat().st_uid
    if first <= top < first + RANGE_SIZE:
        return
    if top >= RANGE_SIZE and not RANGES.start <= top < RANGES.stop:
        change_owners(folder, lambda _: Owner(first, first))  # its former range is not known
        return
    former = top - top % RANGE_SIZE

    def moved(id_: int) -> int:
        return id_ - former + first if former <= id_ < former + RANGE_SIZE else id_

    change_owners(folder, lambda owner: Owner(*map(moved, owner)))
