"""Controls that are made of other controls."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from django.utils import timezone

from dashboard.forms.controls import Choice, Control

Plain = dict[str, Any]


class Group(Control):
    """A mapping with known fields. With all of them empty, it is absent."""

    template = "forms/controls/group.html"
    wide = True

    def read(self) -> Any:
        before = self.split(self.original)
        prefix = f"{self.name}." if self.name else ""
        self.controls = {
            field.key: field.bind(prefix + field.key, before.get(field.key), self.context)
            for field in self.field.fields
        }
        values = {key: control.value for key, control in self.controls.items()}
        if all(value == before.get(key) for key, value in values.items()):
            return self.original
        return self.join({k: v for k, v in (before | values).items() if v is not None})

    def split(self, value: Any) -> Plain:
        """The value, in the shape that its controls take. `join` turns it back."""
        return value or {}

    def join(self, values: Plain) -> Any:
        return values or None

    def parts(self) -> Iterator[tuple[str, Control]]:
        return ((f".{key}", control) for key, control in self.controls.items())

    @property
    def members(self) -> list[Control]:
        return list(self.controls.values())


class Folded(Group):
    """A group that is seldom used, and so is shown closed while it is empty."""

    template = "forms/controls/folded.html"


class Resources(Group):
    """The two usual resources have inputs of their own."""

    USUAL = ("cpu", "memory")

    def split(self, value: Any) -> Plain:
        amounts = value or {}
        others = {name: each for name, each in amounts.items() if name not in self.USUAL}
        return {name: amounts.get(name) for name in self.USUAL} | {"others": others or None}

    def join(self, values: Plain) -> Any:
        others = values.pop("others", {})
        self.errors += [f'"{name}" is given twice.' for name in others if name in values]
        return values | others or None


class Limits(Group):
    """A container's limits. Absent ones default to its resources, and `{}` means no limits."""

    def split(self, value: Any) -> Plain:
        return {"none": True} if value == {} else value or {}

    def join(self, values: Plain) -> Any:
        if values.get("none") and len(values) > 1:
            self.errors.append("Give limits or ask for none, not both.")
        return {} if values.get("none") else values or None


class Members(Group):
    """A group's selector. An absent one matches no host, and an empty one every host."""

    def split(self, value: Any) -> Plain:
        everyone = value is not None and "" in ([value] if isinstance(value, str) else value)
        return {"every": True} if everyone else {"matching": value}

    def join(self, values: Plain) -> Any:
        if len(values) > 1:
            self.errors.append("Give selectors or take every host, not both.")
        return "" if values.get("every") else values.get("matching")


class Weekly(Group):
    """A new weekly window starts out in the reader's time zone, and a stored one keeps its own."""

    def split(self, value: Any) -> Plain:
        return value or {"time_zone": timezone.get_current_timezone_name()}

    def join(self, values: Plain) -> Any:
        return values if values.keys() - {"time_zone"} else None


class Either(Control):
    """A choice between a name, such as a policy's, and fields that are written in place."""

    template = "forms/controls/either.html"
    wide = True

    def read(self) -> Any:
        named = isinstance(self.original, str)
        self.choice = Choice(self.field, self.name, self.original if named else None, self.context)
        rules = None if named else self.original
        if named and self.field.offers:  # so that leaving a shared policy starts from its rules
            rules = self.context.policy(self.field.offers, self.original)
        self.inline = Group(self.field, self.name, rules or None, self.context)
        self.errors = self.choice.errors
        return self.choice.value or self.inline.value

    def parts(self) -> Iterator[tuple[str, Control]]:
        return iter(()) if self.choice.value else self.inline.parts()


class Rows(Control):
    """A list of mappings. Each row sends its id, which for a stored row is its old position."""

    template = "forms/controls/rows.html"
    wide = True

    def read(self) -> Any:
        before = self.split(self.original)
        stored = {str(position): row for position, row in enumerate(before)}
        ids = dict.fromkeys(self.context.data.getlist(self.name) or stored)
        self.rows = {id_: self._row(id_, stored.get(id_)) for id_ in ids if id_}
        values = [row.value for row in self.filled]
        return self.original if values == before else self.join(values)

    def _row(self, id_: str, original: Plain | None) -> Group:
        return Group(self.field, f"{self.name}.{id_}", original, self.context)

    def split(self, value: Any) -> list[Plain]:
        return value or []

    def join(self, values: list[Plain]) -> Any:
        return values or None

    @property
    def filled(self) -> list[Group]:
        return [row for row in self.rows.values() if row.value is not None or row.has_errors]

    def parts(self) -> Iterator[tuple[str, Control]]:
        return ((f"[{position}]", row) for position, row in enumerate(self.filled))

    @property
    def mark(self) -> str:
        """The placeholder in the blank row, which the page's script replaces with a new id."""
        return f"__{self.field.key}__"

    @cached_property
    def blank(self) -> Group:
        return self._row(self.mark, None)

    @property
    def ordered(self) -> bool:
        return self.field.key in ("steps", "first")


class NamedRows(Rows):
    """A mapping from names to mappings. Each row has the name among its fields."""

    def split(self, value: Any) -> list[Plain]:
        return [{"name": name} | fields for name, fields in sorted((value or {}).items())]

    def join(self, values: list[Plain]) -> Any:
        named: Plain = {}
        for row in self.filled:
            fields = dict(row.value or {})
            if not (name := fields.pop("name", "")) or name in named:
                row.controls["name"].errors.append("Is given twice." if name else "Is required.")
            named[name] = fields
        return named or None

    def parts(self) -> Iterator[tuple[str, Control]]:
        return ((f".{(row.value or {}).get('name', '')}", row) for row in self.filled)


class PortRows(NamedRows):
    """`loopback` is chosen together with the protocol, since a row has room for four controls."""

    PROTOCOLS = ("tcp", "udp", "tcp, loopback only", "udp, loopback only")

    def split(self, value: Any) -> list[Plain]:
        rows = super().split(value)
        for row in rows:
            if row.pop("loopback", False):
                row["protocol"] = f"{row.get('protocol', 'tcp')}, loopback only"
        return rows

    def join(self, values: list[Plain]) -> Any:
        named = super().join(values)
        for port in (named or {}).values():
            protocol, _, loopback = port.get("protocol", "").partition(",")
            if loopback:
                port.update(protocol=protocol, loopback=True)
        return named


class Settings(Rows):
    """Variables, files or headers: each has a name, and either text or a secret."""

    def split(self, value: Any) -> list[Plain]:
        return [
            {"name": name} | (setting if isinstance(setting, dict) else {"value": setting})
            for name, setting in sorted((value or {}).items())
        ]

    def join(self, values: list[Plain]) -> Any:
        settings: Plain = {}
        for row in self.filled:
            name, text, secret = (row.value.get(key) for key in ("name", "value", "secret"))
            if not name or name in settings:
                row.controls["name"].errors.append("Is given twice." if name else "Is required.")
            elif text and secret:
                row.controls["secret"].errors.append("Give a value or a secret, not both.")
            settings[name or ""] = {"secret": secret} if secret else text or ""
        return settings or None

    def parts(self) -> Iterator[tuple[str, Control]]:
        return ((f".{row.value.get('name', '')}", row) for row in self.filled)
