"""The name that `extra_hosts` gives to the container's own host, as that host's address."""

import re
from typing import Any

from placement.importers.batch import Plain
from placement.importers.credentials import is_secret
from placement.importers.docker.containers import App, Container
from placement.importers.docker.secrets import MARKER

GATEWAY = re.compile(r"([\w-]{1,63}\.[\w.-]{1,190})[:=]host-gateway")
ADDRESS = "${BERTH_ADDRESS}"
FILLED_IN = ("env", "files", "command", "health", "release")  # the parts of `run` that may hold it


def take_gateway_name(app: App, container: Container) -> str | None:
    """The name, if all that `extra_hosts` does is to give one that can be replaced.

    It cannot be replaced in a secret. If no text has it, the image presumably does.
    """
    written = container.settings.values.get("extra_hosts")
    if isinstance(written, dict):
        written = [f"{name}:{address}" for name, address in written.items()]
    if not isinstance(written, list) or len(written) != 1:
        return None
    if not (found := GATEWAY.fullmatch(str(written[0]))):
        return None
    name, settings = found[1], [*container.env.items(), *container.files.items()]
    words = [word for each in container.commands.values() for word in each]
    texts = [*(text for _, text in settings), *words]
    secrets = [text for key, text in settings if is_secret(key, text) and not MARKER.search(text)]
    secrets += [
        app.secrets.values.get(each) or "" for text in texts for each in MARKER.findall(text)
    ]
    if any(name in text for text in secrets) or not any(map(_pattern(name).search, texts)):
        return None
    del container.settings.values["extra_hosts"]
    why = f"Where a text has {name}, it gets the host's address. The name itself is not known."
    container.note("extra_hosts", why)
    return name


def with_host_address(run: Plain, name: str) -> Plain:
    def replaced(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: replaced(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(replaced, value))
        return _pattern(name).sub(ADDRESS, value) if isinstance(value, str) else value

    return run | {part: replaced(run[part]) for part in FILLED_IN if part in run}


def _pattern(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w.$-]){re.escape(name)}(?![\w.-])")
