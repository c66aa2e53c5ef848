"""The ways to write an Ansible inventory: INI, YAML, and the JSON of `ansible-inventory --list`.

No message quotes a line or a value, since either may hold a password.
"""

import re
from typing import Any

from placement.importers.ansible import Inventory, UnsafeText, Variables, is_withheld
from placement.importers.batch import fail
from placement.spec import limits
from placement.spec.reading import NULLS

LINE = 2**16
SECTIONS = ("hosts", "vars", "children")
HEADING = re.compile(r"\[([^:\]\s]+)(?::(\w+))?\]\s*(?:#.*)?")
CHILD = re.compile(r"([^:\]\s]+)\s*(?:#.*)?")
# A host's line splits as in a shell. shlex would take most of the time of a large import.
# Repeated groups are atomic: before Python 3.11.5, `(?:...)*+` keeps what a failed repeat has read.
QUOTED = re.compile(r"""\\(.)|'([^']*+)'|"((?>[^"\\]|\\.)*+)\"""")
WORD = re.compile(rf"""(?P<word>(?>[^ \t'"\\#]++|{QUOTED.pattern})++)|#.*|(?P<open>[^ \t])""")
LITERAL = re.compile(r"""(?:"([^"]*)"|'([^']*)'|(-?[0-9.]+|True|False))\s*(?:#.*)?""")


def read_ini(text: str, source: str, inventory: Inventory) -> None:
    group, section = "ungrouped", "hosts"
    declared = set(inventory.groups)
    named: dict[str, str] = {}
    for number, line in enumerate(text.splitlines(), 1):
        line, place = line.strip(), f"{source}, line {number}"
        if not line or line[0] in "#;":
            continue
        if len(line) > LINE:
            fail(place, f"Longer than {LINE:,} characters.")
        if heading := HEADING.fullmatch(line):
            group, section = heading[1], heading[2] or "hosts"
            if section not in SECTIONS:
                fail(place, "A section is [group], [group:vars] or [group:children].")
            inventory.group(group, place)
            named.setdefault(group, place)
            declared.update([group] if section != "vars" else [])
        elif line[0] == "[" and line[-1] == "]":
            fail(place, "Not a section. Write it like [group] or [group:vars], without spaces.")
        elif section == "hosts":
            pattern, *settings = _words(line, place)
            inventory.add_hosts(pattern, group, dict(_setting(s, place) for s in settings), place)
        elif section == "vars":
            inventory.groups[group].variables.update([_setting(line, place)])
        else:
            child = CHILD.fullmatch(line) or fail(place, "Expected the name of a group.")
            inventory.group(child[1], place).parents.add(group)
            named.setdefault(child[1], place)
    for name, place in named.items():
        if name not in declared:
            fail(place, "Names a group that has no section of hosts or children.")


def _words(line: str, place: str) -> list[str]:
    words = []
    for match in WORD.finditer(line):
        if match["open"]:
            fail(place, "A quote is not closed.")
        if match["word"]:
            words.append(QUOTED.sub(_unquoted, match["word"]))
    return words


def _unquoted(match: re.Match[str]) -> str:
    return match[1] or match[2] or re.sub(r'\\([\\"])', r"\1", match[3] or "")


def _setting(text: str, place: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        fail(place, 'Expected name=value. Put a value with spaces in "quotes".')
    value = value.strip()
    if literal := LITERAL.fullmatch(value):
        return name.strip(), literal[1] or literal[2] or literal[3] or ""
    is_collection = value.startswith(("[", "{")) and not value.startswith(("{{", "{%"))
    return name.strip(), [value] if is_collection else value


def is_inventory(value: dict[str, Any]) -> bool:
    groups = [group for group in value.values() if isinstance(group, dict)]
    return "all" in value or any(section in group for group in groups for section in SECTIONS)


def read_mapping(groups: dict[str, Any], source: str, inventory: Inventory) -> None:
    for name, body in groups.items():
        if name != "_meta":
            _read_group(name, body, source, inventory, depth=0)
    listed = _entries(groups.get("_meta"), source, "_meta").get("hostvars")
    _read_hosts(listed, "all", source, inventory)


def _read_group(name: str, body: Any, source: str, inventory: Inventory, depth: int) -> None:
    place = f"{source}, group {name[:100]}"
    if depth > limits.NESTING:
        fail(place, f"Groups are nested more than {limits.NESTING} deep.")
    group = inventory.group(name, place)
    for section, value in _mapping(body, place, "").items():
        if section == "hosts":
            _read_hosts(value, name, source, inventory)
        elif section == "vars":
            group.variables |= _variables(value, place, "vars")
        elif section == "children":
            for child, its_body in _entries(value, place, "children").items():
                _read_group(child, its_body, source, inventory, depth + 1)
                inventory.groups[child].parents.add(name)
        elif is_withheld(section):
            inventory.withheld.add(section)
        else:
            why = "Ansible skips it too: a group has only hosts, vars and children."
            inventory.batch.note(place, section, f"Not imported. {why}")


def _read_hosts(hosts: Any, group: str, source: str, inventory: Inventory) -> None:
    for pattern, variables in _entries(hosts, f"{source}, group {group[:100]}", "hosts").items():
        if "=" in pattern:
            fail(f"{source}, group {group[:100]}", "Variables go below a host's name.", "hosts")
        place = f"{source}, host {pattern[:100]}"
        inventory.add_hosts(pattern, group, _variables(variables, place, ""), place)


def _variables(value: Any, place: str, field: str) -> Variables:
    return {name: _untagged(each) for name, each in _mapping(value, place, field).items()}


def _untagged(value: Any) -> Any:
    """Ansible wraps text that it must not treat as a template: in a tag, or in JSON a mapping."""
    if not isinstance(value, dict) or len(value) != 1:
        return value
    text = value.get("!unsafe", value.get("__ansible_unsafe", value))
    return UnsafeText(text) if isinstance(text, str) else text


def _entries(value: Any, place: str, field: str) -> dict[str, Any]:
    """Hosts or children: a mapping, a list of names, or one name."""
    names = [value] if isinstance(value, str) and value not in NULLS else value
    if isinstance(names, list) and all(isinstance(_untagged(name), str) for name in names):
        return dict.fromkeys(str(_untagged(name)) for name in names)
    return _mapping(value, place, field)


def _mapping(value: Any, place: str, field: str) -> dict[str, Any]:
    if value is None or (isinstance(value, str) and value in NULLS):
        return {}
    return value if isinstance(value, dict) else fail(place, "Must be a mapping.", field)
