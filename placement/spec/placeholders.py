"""`${secret:NAME}` and `${SERVICE.host}` in `env` and `files`, which the server fills in."""

import posixpath
import re
from collections.abc import Mapping

from placement.agent.system.shell_names import SHELLS
from placement.spec.fields import NAME, url_host

# With a second "$" in front it is plain text, less that "$".
SECRET = re.compile(rf"(?P<escape>\$)?\$\{{secret:(?P<secret>{NAME})\}}")
ADDRESS = re.compile(rf"\$\{{(?P<service>{NAME})\.(?P<part>host|port|address)\}}")
EITHER = re.compile(f"{SECRET.pattern}|{ADDRESS.pattern}")
MOST_SECRETS = 100  # in one `run`, since each is sent to the hosts in full

Addresses = Mapping[str, Mapping[str, str]]  # the host, port and address of each service


def secrets_in(text: str) -> list[str]:
    """A name for each place that takes a secret."""
    if "${secret:" not in text:
        return []
    return [found["secret"] for found in SECRET.finditer(text) if not found["escape"]]


def is_shell_script(name: str, text: str) -> bool:
    """By the file's ending, or by the program in its `#!` line."""
    words = re.split(r"[\s/]", text[2:].partition("\n")[0]) if text.startswith("#!") else []
    return not SHELLS.isdisjoint([*words, posixpath.splitext(name)[1][1:]])


def addresses_in(text: str) -> list[tuple[str, str]]:
    """Each service and part, such as ("db", "host"). Only those in `needs` are filled in."""
    return ADDRESS.findall(text)


def address_parts(host: str, port: int) -> dict[str, str]:
    return {"host": host, "port": str(port), "address": f"{url_host(host)}:{port}"}


def fill(text: str, secrets: Mapping[str, str], addresses: Addresses) -> str:
    """In one pass, so that nothing inside a secret's value is filled in."""

    def value(found: re.Match[str]) -> str:
        if found["escape"]:
            return found[0][1:]
        if found["secret"]:
            return secrets.get(found["secret"], "")
        return addresses.get(found["service"], {}).get(found["part"], found[0])

    return EITHER.sub(value, text)
