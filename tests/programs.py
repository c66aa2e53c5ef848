"""Outside programs that some tests need."""

import os
import shutil
import subprocess

import pytest


def need(program):
    """The program's path. Without it the test is skipped, or in CI fails."""
    path = shutil.which(program)
    # pyenv leaves a shim for every Python that it has, which fails unless that one is selected.
    if not path or (
        "/shims/" in path and subprocess.run([path, "-V"], capture_output=True).returncode
    ):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"{program} is not installed")
    return path


def chromium():
    """The headless shell has the same engine, and spends no time on drawing a browser's window."""
    return shutil.which("chromium-headless-shell") or need("chromium")
