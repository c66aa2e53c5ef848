"""The tokens that `berth login` has saved, one for each server."""

import json
from pathlib import Path

import click

from dashboard.cli.client import server_of
from dashboard.cli.errors import Failure


def path() -> Path:
    return Path(click.get_app_dir("berth"), "credentials.json")


def saved_token(url: str) -> str:
    return _read().get(server_of(url), "")


def latest_server() -> str | None:
    return next(reversed(_read()), None)


def save_token(url: str, token: str | None) -> None:
    """None forgets the server."""
    from dashboard import datadir  # only logging in and out need it

    tokens = {server: text for server, text in _read().items() if server != server_of(url)}
    if token:
        tokens[server_of(url)] = token
    try:
        datadir.prepare(path().parent)
        datadir.write_private(path(), json.dumps(tokens, indent=2))
    except OSError as error:
        raise Failure(f"Cannot write {path()}: {error.strerror}.") from None


def _read() -> dict[str, str]:
    """A missing or damaged file holds no token, and the next login replaces it."""
    try:
        tokens = json.loads(path().read_bytes())
    except (OSError, ValueError):
        return {}
    return {k: v for k, v in tokens.items() if type(v) is str} if type(tokens) is dict else {}
