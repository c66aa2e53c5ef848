"""Ansible's inventory: hosts, groups within groups, and variables, as hosts with labels."""

import math
import re
import string
from collections.abc import Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import product
from typing import Any

from placement.importers.addresses import as_ip
from placement.importers.batch import HOSTS, Batch, fail, given
from placement.importers.credentials import looks_secret, names_a_secret
from placement.importers.defaults import DOCUMENT, defaults_of
from placement.spec import limits, selectors

MEMBER = "group/"  # a host of the group web has the label group/web
GROUPS = 10_000
IMPLICIT = ("all", "ungrouped")
ADDRESSES = ("ansible_host", "ansible_ssh_host")
WITH_PORT = re.compile(r"\[([^\[\]]+)\]:[0-9]+|((?:[^:\[\]]|\[[^\]]*\])+):[0-9]+")
RANGE = re.compile(r"([0-9]{0,18}):([0-9]{1,18})|([A-Za-z]):([A-Za-z])")

Variables = dict[str, Any]


class UnsafeText(str):
    """Text that Ansible calls unsafe: it is used as it is, even if it looks like a template."""


@dataclass
class Group:
    source: str
    parents: set[str] = field(default_factory=set)
    variables: Variables = field(default_factory=dict)
    depth: int = 0
    ancestors: frozenset[str] = frozenset()  # with the group itself


@dataclass
class Host:
    source: str
    groups: set[str] = field(default_factory=set)
    variables: Variables = field(default_factory=dict)


class Inventory:
    """What all the Ansible files of one import say together."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.groups = {name: Group("") for name in IMPLICIT}
        self.hosts: dict[str, Host] = {}
        self.withheld: set[str] = set()

    def group(self, name: str, source: str) -> Group:
        if name not in self.groups:
            if len(self.groups) - len(IMPLICIT) == GROUPS:
                fail(source, f"More than {GROUPS:,} groups.")
            self.groups[name] = Group(source)
        return self.groups[name]

    def add_hosts(self, pattern: str, group: str, variables: Variables, source: str) -> None:
        names = _expand(pattern, source)
        self.batch.count_values(len(names) * (1 + len(variables)), source)
        for name in names:
            host = self.hosts.get(name) or self.hosts.setdefault(name, Host(source))
            host.groups.add(group)
            host.variables |= variables
        if len(self.hosts) > HOSTS:
            fail(source, f"More than {HOSTS:,} hosts.")

    def translate(self) -> None:
        self._find_ancestors()
        for name, group in self.groups.items():
            if not _is_key(MEMBER + name):
                fail(group.source, "Berth cannot name a group so. Use letters, digits and _.")
            if name not in IMPLICIT:
                document = {"kind": "HostGroup", "name": name, "selector": MEMBER + name}
                self.batch.add(document, group.source)
        inherited: dict[frozenset[str], Variables] = {}
        for name, host in self.hosts.items():
            direct = frozenset(host.groups.difference(IMPLICIT) or ["ungrouped"])
            if direct not in inherited:
                inherited[direct] = self._inherited(direct, host.source)
            self.batch.count_values(len(inherited[direct]), host.source)
            self._add_host(name, inherited[direct] | host.variables, host.source)
        if self.withheld:
            message = f"{len(self.withheld):,} left out, as connection settings or likely secrets."
            self.batch.note("Ansible inventory", "variables", message)

    def _find_ancestors(self) -> None:
        parents = {name: group.parents | ({"all"} - {name}) for name, group in self.groups.items()}
        try:
            order = list(TopologicalSorter(parents).static_order())
        except CycleError as error:
            cycle = error.args[1]
            source = max(self.groups[name].source for name in cycle) or "Ansible inventory"
            fail(source, f"Groups contain each other: {' > '.join(cycle[:10])}.")
        for name in order:
            group, above = self.groups[name], [self.groups[each] for each in parents[name]]
            self.batch.count_values(sum(len(each.ancestors) for each in above), group.source)
            group.depth = max((each.depth + 1 for each in above), default=0)
            group.ancestors = frozenset([name]).union(*(each.ancestors for each in above))
            if group.depth > limits.NESTING:
                fail(group.source, f"Groups are nested more than {limits.NESTING} deep.")

    def _inherited(self, direct: frozenset[str], source: str) -> Variables:
        """A child's variables override its parents'; between equals, priority and then name."""
        self.batch.count_values(sum(len(self.groups[name].ancestors) for name in direct), source)
        names = frozenset[str]().union(*(self.groups[name].ancestors for name in direct))
        variables: Variables = {}
        for name in sorted(names, key=self._precedence):
            self.batch.count_values(len(self.groups[name].variables), source)
            variables |= self.groups[name].variables
        return variables | {MEMBER + name: "" for name in sorted(names.difference(IMPLICIT))}

    def _precedence(self, name: str) -> tuple[int, int, str]:
        group = self.groups[name]
        priority = str(group.variables.get("ansible_group_priority"))
        return group.depth, int(priority) if re.fullmatch(r"-?[0-9]{1,18}", priority) else 1, name

    def _add_host(self, name: str, variables: Variables, source: str) -> None:
        labels = {}
        self.batch.count_values(sum(len(key) for key in variables) // 100, source)
        for key, value in variables.items():
            if key not in ADDRESSES and (text := self._label(key, value, source)) is not None:
                labels[key] = text
        own = name if as_ip(name) else None
        address = next((variables[key] for key in ADDRESSES if variables.get(key)), own)
        if address and not (isinstance(address, str) and re.fullmatch(r"[\w.:-]{1,253}", address)):
            self.batch.note(source, "address", "Not imported: not a plain name or IP address.")
            address = None
        host = given(kind="Host", name=name, address=address, labels=labels)
        has_address = any(map(variables.get, ADDRESSES))
        self.batch.add(
            host, source, defaults=defaults_of(DOCUMENT, address=own and not has_address)
        )

    def _label(self, key: str, value: Any, source: str) -> str | None:
        if key.startswith(MEMBER) and value == "":
            return ""
        text = str(value).lower() if isinstance(value, bool) else value
        text = str(text) if isinstance(text, int) else text
        if (
            is_withheld(key)
            or (isinstance(text, dict) and ("!vault" in text or "__ansible_vault" in text))
            or (isinstance(text, str) and looks_secret(text))
        ):
            self.withheld.add(key)
        elif not _is_key(key):
            self.batch.note(source, "a variable", "Not imported: its name cannot be a label's.")
        elif isinstance(text, dict | list):
            self.batch.note(source, key, "Not imported: a label holds no list or mapping.")
        elif text and (len(text) > limits.LABEL_VALUE or "\n" in text):
            self.batch.note(source, key, "Not imported: too long for a label.")
        elif text and not isinstance(text, UnsafeText) and ("{{" in text or "{%" in text):
            self.batch.note(source, key, "Not imported: only Ansible can fill in a template.")
        else:
            return str(text or "")
        return None


_is_key = re.compile(selectors.KEY).fullmatch


def is_withheld(variable: str) -> bool:
    return variable.lower().startswith("ansible_") or names_a_secret(variable)


def _expand(pattern: str, source: str) -> list[str]:
    """The names that web[01:20:2].example.com:2222 stands for."""
    if "=" in pattern or len(pattern) > 300:
        fail(source, "Not a host's name. A group's variables go in its own section of vars.")
    if ":" in pattern and (match := WITH_PORT.fullmatch(pattern)):
        pattern = match[1] or match[2]
    if "[" not in pattern:
        return [pattern]
    pieces = re.split(r"\[([^\]]*)\]", pattern)
    parts = [_range(text, source) if odd % 2 else ([text], 0) for odd, text in enumerate(pieces)]
    count = math.prod(len(values) for values, _ in parts)
    if count > HOSTS:
        fail(source, f"{pattern} stands for more than {HOSTS:,} hosts.")
    texts = ([str(value).zfill(width) for value in values] for values, width in parts)
    return ["".join(each) for each in product(*texts)]


def _range(text: str, source: str) -> tuple[Sequence[object], int]:
    """The values between the brackets, and the width to pad them to."""
    bounds, step = text.rsplit(":", 1) if text.count(":") == 2 else (text, "1")
    match = RANGE.fullmatch(bounds)
    if not match or not re.fullmatch(r"0*[1-9][0-9]{0,17}", step):
        fail(source, f"[{text}] is not a range. Write it like [01:20], [a:f] or [0:20:2].")
    first, last, letters = match[1] or "0", match[2], string.ascii_letters
    values: Sequence[object]
    if match[3]:
        values = letters[letters.index(match[3]) : letters.index(match[4]) + 1 : int(step)]
    else:
        values = range(int(first), int(last) + 1, int(step))
    if not values:
        fail(source, f"[{text}] ends before it begins.")
    padded = len(first) > 1 and first.startswith("0")
    if padded and len(first) != len(last):
        fail(source, f"[{text}] is padded with zeros, so both ends need the same length.")
    return values, len(first) if padded else 0
