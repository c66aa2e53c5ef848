"""Tests keep out of any real installation. BERTH_TEST_DATABASE_URL moves them to PostgreSQL."""

import os
import tempfile

_data = tempfile.TemporaryDirectory(prefix="berth-test-")
for _name in [name for name in os.environ if name.startswith("BERTH_")]:
    if not _name.startswith("BERTH_TEST_"):
        del os.environ[_name]
os.environ["XDG_CONFIG_HOME"] = _data.name  # where `berth login` keeps its tokens
os.environ["BERTH_DATA_DIR"] = _data.name
os.environ["BERTH_DATABASE_URL"] = os.environ.get("BERTH_TEST_DATABASE_URL", "")

from dashboard.settings import *  # noqa: E402, F403

del os.environ["BERTH_DATA_DIR"], os.environ["BERTH_DATABASE_URL"]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # or each test client would begin by listing every static file
