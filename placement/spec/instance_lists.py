"""`${SERVICE.addresses}` and `${each:SERVICE.address}`, which list a service's instances."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from placement.spec.checks import Command
from placement.spec.fields import NAME, Duration, Value, refuse
from placement.spec.placeholders import address_parts

PARTS = ("address", "host", "port", "name")
ALL = re.compile(rf"(?<!\$)\$\{{(?P<service>{NAME})\.addresses\}}")
# With a second "$" in front it is plain text, less that "$".
EACH = re.compile(rf"(?P<escape>\$)?\$\{{each:(?P<service>{NAME})\.(?P<part>\w{{1,20}})\}}")
# In one `run`. Each of these is multiplied by the number of instances, and sent to the hosts.
MOST_LISTS = 50
MOST_REPEATED = 8_192  # characters


class Listed(NamedTuple):
    """An instance that is fit for traffic."""

    name: str
    host: str  # its host's address
    port: int

    def parts(self) -> dict[str, str]:
        return address_parts(self.host, self.port) | {"name": self.name}


Lists = Mapping[str, Sequence[Listed]]  # by service


class Reload(Value):
    """Tells the program that a list of instances in its files has changed."""

    signal: Literal["HUP", "USR1", "USR2", "WINCH"] | None = None
    command: Command | None = Field(None, description="Runs beside the instance.")
    timeout: Duration = Field(30.0, description="For the command.")
    delay: Duration = Field(2.0, description="How long the program takes to use the new files.")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.signal and self.command:
            refuse("command", "Cannot be combined with signal.")
        return self


def each_in(text: str) -> list[tuple[str, str]]:
    """The service and the part of each `${each:...}`."""
    if "${each:" not in text:
        return []
    return [(each["service"], each["part"]) for each in EACH.finditer(text) if not each["escape"]]


def services_listed_in(text: str) -> set[str]:
    at_once = ALL.findall(text) if ".addresses}" in text else ()
    return {*at_once, *(service for service, _ in each_in(text))}


def fill_lists(text: str, lists: Lists) -> str:
    def joined(found: re.Match[str]) -> str:
        if found["service"] not in lists:
            return found[0]
        return ",".join(each.parts()["address"] for each in lists[found["service"]])

    if "${each:" in text:
        text = "\n".join(copy for line in text.split("\n") for copy in _repeated(line, lists))
    return ALL.sub(joined, text) if lists else text


def _repeated(line: str, lists: Lists) -> list[str]:
    def filled(parts: Mapping[str, str]) -> str:
        return EACH.sub(
            lambda each: each[0][1:] if each["escape"] else parts.get(each["part"], each[0]), line
        )

    service = next((service for service, _ in each_in(line)), "")
    return [filled(each.parts()) for each in lists[service]] if service in lists else [filled({})]
