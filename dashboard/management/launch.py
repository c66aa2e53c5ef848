"""Runs a management command, for manage.py and for the server's own `berth` commands."""

import argparse
import os
import sys
from importlib import import_module
from pathlib import Path

from dashboard import datadir

# What these libraries import if it is installed, for features that Berth does not use.
UNUSED_EXTRAS = {
    "httpx": ["httpx._main"],  # its command line, with rich and pygments
    "rest_framework.compat": ["django.contrib.postgres", "requests"],  # the first loads psycopg
}


def launch(argv: list[str]) -> None:
    # The settings depend on these, and Django reads them before it parses a command's options.
    early = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    early.add_argument("--data")
    early.add_argument("--tls-cert")
    options, _ = early.parse_known_args(argv[1:])
    if options.data:
        os.environ["BERTH_DATA_DIR"] = options.data
    if options.tls_cert:
        os.environ["BERTH_SECURE_COOKIES"] = "true"
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")
    _import_without_extras()

    from django.core.management import execute_from_command_line

    try:
        _create_database_file()
        execute_from_command_line(argv)
    except PermissionError as error:
        raise SystemExit(
            f"{error}. Run this as root or as the data folder's owner, who must own its files too."
        ) from None


def _import_without_extras() -> None:
    """Saves 16 MB. Whatever does need one of the extras can still import it afterwards."""
    for library, extras in UNUSED_EXTRAS.items():
        hidden = [name for name in extras if name not in sys.modules]
        sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
        import_module(library)
        for name in hidden:
            del sys.modules[name]


def _create_database_file() -> None:
    """SQLite would make it root's. It gives its other files to whoever owns this one."""
    from django.conf import settings

    database = settings.DATA_DIR / datadir.DATABASE_FILE
    in_use = Path(settings.DATABASES["default"]["NAME"]) == database
    if in_use and not database.exists() and datadir.other_owner(settings.DATA_DIR):
        datadir.opened(database).close()
