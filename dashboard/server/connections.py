"""Which other processes use a PostgreSQL database. They may be on other machines."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

from placement.errors import Conflict

OTHERS = (
    "SELECT DISTINCT coalesce(host(client_addr), 'the local socket') FROM pg_stat_activity"
    " WHERE datname = current_database() AND backend_type = 'client backend'"
    " AND pid <> pg_backend_pid()"
)
PROCESS = "berth process "  # begins the application name of a web or worker process
# Berth's processes share a user, and those of older versions have the default application name.
# Tools such as psql give their own name.
SERVING = (
    f"{OTHERS} AND usename = session_user AND (application_name ^@ '{PROCESS}' OR"
    " application_name = (SELECT reset_val FROM pg_settings WHERE name = 'application_name'))"
)


def require_none() -> None:
    if addresses := _addresses(OTHERS):
        raise Conflict(
            f"The database is in use from {addresses}. Stop every web and worker process first."
        )


@contextmanager
def starting() -> Iterator[None]:
    """Tells this process apart from those that are already serving."""
    with connection.cursor() as cursor:
        cursor.execute("SET application_name = 'berth starting'")
        try:
            yield
        finally:
            cursor.execute("RESET application_name")


def wait_for_older_processes() -> None:
    """Whatever serves a database that is behind is older, and would fail on the new tables."""
    announced = ""
    while addresses := _addresses(SERVING):
        if addresses != announced:
            print(
                "The upgrade waits for every older web and worker process to stop. "
                f"The database is still in use from {addresses}.",
                flush=True,
            )
        announced = addresses
        time.sleep(0.2)


def _addresses(query: str) -> str:
    if connection.vendor != "postgresql":
        return ""
    with connection.cursor() as cursor:
        cursor.execute(query)
        return ", ".join(sorted(address for (address,) in cursor.fetchall()))
