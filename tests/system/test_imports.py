"""What a server process leaves out of its memory."""

import subprocess
import sys

LOADED_MODULES = """
import sys
from dashboard.management.launch import launch

launch(["berth", "check"])
print(*sys.modules)
import requests  # single sign-on needs it
"""


def test_extras_of_libraries_are_not_loaded_but_can_be(tmp_path):
    command, env = [sys.executable, "-c", LOADED_MODULES], {"BERTH_DATA_DIR": str(tmp_path)}

    loaded = subprocess.check_output(command, env=env, text=True, timeout=120).split()

    assert "rest_framework.views" in loaded
    assert {"psycopg", "requests", "rich"}.isdisjoint(loaded)
