"""What this agent tells the server about itself."""

from __future__ import annotations

import os

from .bundle import program_digest
from .system import cgroups, namespaces
from .values import Json

VERSION = "0.2.0"

# The additions to the protocol that this agent understands. The server gives a revision only to
# agents that list every name in its `Run.features`.
FEATURES: tuple[str, ...] = (
    "artifact_headers",
    "data",
    "named_ports",
    "containers",
    "jobs",
    "checks",
    "commands",
    "uploads",
    "addresses",
    "usage",
    "streams",
    "working_dir",
    "read_only",
    "loopback_ports",
    "grpc_checks",
)


def full_version() -> str:
    """With the start of the program's digest, since its code changes between releases too."""
    return f"{VERSION}+{program_digest()[:8]}"


def about_agent() -> Json:
    # These depend on the host. No revision needs them, and the host's page says what it lacks.
    able = {"cgroups": cgroups.can_enforce(), "hidden_processes": namespaces.can_hide_processes()}
    features = [*FEATURES, *(name for name in able if able[name])]
    return {"version": full_version(), "features": features, "root": os.geteuid() == 0}
