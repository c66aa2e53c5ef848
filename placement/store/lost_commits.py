"""Noticing that the database has lost commits, as a failover to a lagging replica makes it.

Other processes may raise the version again before this one looks. So each commit also names its
process in the database, and the process checks that its last one is still there.
"""

from dataclasses import dataclass

from placement.models import Installation

KEPT_WRITERS = 100
NOTICED = "lost_commits"  # in `Installation.changed`: the version that last dealt with a loss


@dataclass
class LastSeen:
    process: str = ""  # empty in a command, and on SQLite, where nothing is checked
    identity: str = ""  # of the installation that the versions belong to
    seen: int = 0  # the highest version that it knows to have been committed
    committed: int = 0  # the version of its own last commit


memory = LastSeen()


def are_lost(installation: Installation) -> bool:
    """Call it under the write lock."""
    if not memory.process:
        return False
    if memory.identity != installation.identity.hex:
        memory.identity, memory.seen, memory.committed = installation.identity.hex, 0, 0
    writers = installation.writers
    # A process that is not listed may just have been idle for longer than all who are.
    unlisted = min(writers.values()) if len(writers) == KEPT_WRITERS else 0
    # An idle process may look long after another has dealt with the same loss.
    accounted_for = max(writers.get(memory.process, unlisted), installation.changed.get(NOTICED, 0))
    if installation.version < memory.seen or accounted_for < memory.committed:
        return True
    memory.seen = installation.version
    return False


def writers_after(installation: Installation, version: int) -> dict[str, int]:
    if not memory.process:
        return installation.writers
    writers = installation.writers | {memory.process: version}
    return dict(sorted(writers.items(), key=lambda pair: pair[1])[-KEPT_WRITERS:])


def note_commit(version: int) -> None:
    memory.committed, memory.seen = version, max(version, memory.seen)
