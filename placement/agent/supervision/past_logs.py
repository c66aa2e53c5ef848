"""The logs of processes that have ended.

In a start's folder, `exits.json` holds the positions in its log at which its last two processes
ended. Once the start is over its secrets are forgotten, so they are masked in the files themselves.
Only then does `ended.json` say whose log it is, and no log without that file is ever sent.
"""

from __future__ import annotations

import contextlib
import os
import time
from pathlib import Path

from ..system.files import oldest_first, overwrite_json, read_json
from ..system.folder import Folder
from ..system.log_files import NAMES, LogFiles
from ..system.logs import Log
from ..system.masking import Masker
from ..tasks import in_thread
from ..values import Attempt, Json

FEWEST_KEPT, MOST_KEPT = 20, 200
KEPT_BYTES = 2**28  # above this total, only the newest FEWEST_KEPT stay
_PART = 2**18


def note_exit(log: Log) -> None:
    home = log.path.parent
    with contextlib.suppress(OSError):
        overwrite_json(home / "exits.json", {"positions": [last_exit(home)[1], log.size()]})


def last_exit(home: Path) -> tuple[int, int]:
    """From where to where the last process that ended printed. (0, 0) if none has."""
    first, end = read_json(home / "exits.json").get("positions", (0, 0))
    return first, end


async def keep(home: Path, start: Attempt, masker: Masker) -> None:
    """Mask a finished start's log, and then make it available to clients."""
    if not (start.launched and home.exists()):
        return
    ended_at = time.time()
    await mask_files(home, masker)
    about = {name: start.revision[name] for name in ("project", "service", "number")}
    about.update(instance=start.instance.rpartition("/")[2], at=ended_at)
    overwrite_json(home / "ended.json", about)


async def mask_files(home: Path, masker: Masker) -> None:
    if masker.longest:
        # Both files change at once, so that a reader never finds a secret half masked.
        for name in await in_thread(_write_masked, home, masker):
            (home / f"{name}.new").replace(home / name)


def of_service(folder: Folder, project: str, service: str) -> dict[Path, Json]:
    """Each folder with its `ended.json`, oldest first."""
    records = {home: read_json(home / "ended.json") for home in folder.finished.iterdir()}
    wanted = {"project": project, "service": service}.items()
    found = [(home, record) for home, record in records.items() if wanted <= record.items()]
    return dict(sorted(found, key=lambda pair: pair[1]["at"]))


def prune(folder: Folder) -> None:
    size = 0
    for newer, home in enumerate(reversed(oldest_first(folder.finished))):
        size += sum(map(LogFiles(home).length, NAMES))
        if newer >= MOST_KEPT or (newer >= FEWEST_KEPT and size > KEPT_BYTES):
            folder.discard(home)


def _write_masked(home: Path, masker: Masker) -> list[str]:
    """Gives the names of the files that now have a masked copy beside them."""
    old = [(home / name).read_bytes() if (home / name).exists() else b"" for name in NAMES]
    whole, masked, margin = b"".join(old), bytearray(), masker.longest
    for at in range(0, len(whole), _PART):
        before = min(at, margin)
        masked += masker.mask(whole[at - before : at + _PART + margin])[before : before + _PART]
    new = masked[: len(old[0])], masked[len(old[0]) :]
    changed = {name: data for name, data, was in zip(NAMES, new, old) if data != was}
    for name, data in changed.items():
        with open(os.open(home / f"{name}.new", os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    return list(changed)


def move_to_finished(folder: Folder, home: Path) -> None:
    """Keep the log of a start that is over, and discard the rest of its folder."""
    if home.exists():
        for name in set(os.listdir(home)) - {"log", "log.1", "log.times", "log.1.times"}:
            folder.discard(home / name)
        home.rename(folder.finished / home.name)
