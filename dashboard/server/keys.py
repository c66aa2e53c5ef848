"""Replaces the secret key, so that a crash at any point loses nothing.

The database and the key file cannot change in one step. So the new key is first written beside the
old one, and the database, which holds its key's digest, then says which of the two is in use.
"""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import connection

from dashboard import datadir
from placement.access.actors import digest
from placement.errors import Conflict
from placement.models import Installation
from placement.store.installation import is_key
from placement.store.key_rotation import reencrypt_everything
from placement.store.writing import INSTALLATION, writing

NEXT_KEY_FILE = "secret.key.next"
# The least that Django's deployment check accepts.
MIN_LENGTH, MIN_DISTINCT = 50, 5


def from_environment() -> bool:
    return bool(os.environ.get("BERTH_SECRET_KEY"))


def choose_new_key() -> str:
    key = os.environ.get("BERTH_NEW_SECRET_KEY", "")
    if not key and from_environment():
        raise Conflict(
            "The key comes from BERTH_SECRET_KEY, which Berth cannot change. Make a new one, as "
            "with `openssl rand -hex 32`, store it safely, and give it in BERTH_NEW_SECRET_KEY."
        )
    key = key or secrets.token_urlsafe(50)
    if len(key) < MIN_LENGTH or len(set(key)) < MIN_DISTINCT or key.split() != [key]:
        raise Conflict(
            f"BERTH_NEW_SECRET_KEY must be at least {MIN_LENGTH} random characters, with no spaces."
        )
    return key


def rotate(new_key: str) -> int:
    """Gives how many values were encrypted afresh."""
    has_file = (settings.DATA_DIR / datadir.KEY_FILE).exists()
    with replacing(new_key) if has_file else nullcontext(), writing() as write:
        Session.objects.all().delete()  # the old key signed them
        count = reencrypt_everything(new_key)
        Installation.objects.update(key_digest=digest(new_key))
        write.record("installation.key_rotated", INSTALLATION, "The secret key was replaced.")
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:  # free pages still hold what the old key opens
            cursor.execute("PRAGMA temp_store=FILE")  # for the copy that VACUUM makes
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return count


@contextmanager
def replacing(new_key: str) -> Iterator[None]:
    """Goes around the one transaction that makes the database depend on another key."""
    datadir.write_private(settings.DATA_DIR / NEXT_KEY_FILE, new_key)
    yield
    finish_replacing()


def finish_replacing() -> None:
    """Puts the next key in place, in the folder and in this process, if the database uses it."""
    path = settings.DATA_DIR / NEXT_KEY_FILE
    with suppress(FileNotFoundError):  # there is none, or another process has just moved it
        if is_key(key := path.read_text().strip()):
            if not from_environment():
                settings.SECRET_KEY = key
            path.replace(path.with_name(datadir.KEY_FILE))
