"""Imported documents laid over the stored ones: an import adds and updates, and deletes nothing."""

import posixpath
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from placement.importers.ansible import MEMBER
from placement.importers.batch import PROBLEMS, Defaults, Plain
from placement.importers.defaults import BUDGET_FIELDS, without_defaults
from placement.spec.documents import KINDS, parse_document
from placement.spec.errors import Invalid, Problem
from placement.spec.run import ONLY_FOR_IMAGES, PROJECT_USER

Stored = Callable[[str, str, str], Plain | None]  # by kind, project ("" for none) and name

# Each set describes one setting, so a file that gives one of them replaces them all.
REPLACED_TOGETHER = (
    {"hosts", "pattern", "selector"},
    set(BUDGET_FIELDS),
)
COMMAND_LINE = {"entrypoint", "command"}
CHECK_TARGET = {"http", "tcp", "grpc", "grpc_service", "command", "tls"}
FREEZE_TIMES = {"start", "end", "weekly"}
# Lists that a file adds to, with the fields that tell one of their mappings from another.
ADDED_TO: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("needs", "services", "beside", "avoid", "aliases", "volumes", "scratch"), ()),
    "mounts": ("target",),
    "spread": ("key",),
    "tolerations": ("key", "value", "effect"),
}
# The fields of `run` that each runtime cannot be combined with.
INCOMPATIBLE = {
    "command": ("hooks",),
    "image": ("hooks", "artifact"),
    "artifact": ("image", *ONLY_FOR_IMAGES),
    "hooks": ("command", "image", *ONLY_FOR_IMAGES, "limits", "user"),
}
POLICIES = {"placement": "PlacementPolicy", "rollout": "RolloutPolicy"}
MERGED = (
    *("Service", "Job", "Budget", "Host", "HostGroup", "Project"),
    *("Freeze", "Origin", "Webhook", *POLICIES.values()),
)
OUT_OF_SERVICE = ("draining", "maintenance")
BUILT_IN = (("Project", "default"), ("HostGroup", "all"))


def merged(
    documents: Sequence[Plain],
    stored: Stored,
    hosts: Mapping[str, str] | None = None,
    defaults: Sequence[Defaults] = (),
) -> list[Plain]:
    """The documents to store, in the same order, then the groups and projects that they lack.

    `hosts` has the address of each stored host, and `defaults` those of each document.
    """
    documents = _with_stored_names(documents, hosts or {})
    stored = cache(stored)
    result: list[Plain] = []
    problems: list[Problem] = []
    for index, document in enumerate(documents):
        try:
            result.append(_merged(document, defaults[index] if defaults else {}, stored, index))
        except Invalid as error:
            problems += error.problems
    if problems:
        raise Invalid(*problems[:PROBLEMS])
    _fill_home_groups(documents, result)
    present = {(document["kind"], document["name"]) for document in result}.union(BUILT_IN)
    for kind, name in dict.fromkeys(_named(result)):
        if (kind, name) not in present and stored(kind, "", name) is None:
            result.append({"kind": kind, "name": name})
    return result


def _with_stored_names(documents: Sequence[Plain], hosts: Mapping[str, str]) -> list[Plain]:
    """A file's DEMO-A1 is the stored host demo-a1, unless the files have both.

    A host that the files know only by its address is the one stored host that has that address.
    """
    stored = set(hosts)
    imported = {each["name"] for each in documents if each["kind"] == "Host"}
    by_lower_case = {name.lower(): name for name in sorted(stored - imported)}
    names = {name: by_lower_case.pop(name.lower(), name) for name in sorted(imported - stored)}
    times = Counter(hosts.values())
    by_address = {hosts[name]: name for name in stored - imported if times[hosts[name]] == 1}
    for host in documents:
        name, address = host["name"], host.get("address")
        if host["kind"] == "Host" and address and names.get(name) == name:
            is_named_after_it = name in (address, address.replace(":", "-").strip("-"))
            names[name] = by_address.get(address, name) if is_named_after_it else name

    def renamed(document: Plain) -> Plain:
        placement = document.get("placement")
        if document["kind"] == "Host" and document["name"] in names:
            return document | {"name": names[document["name"]]}
        if isinstance(placement, dict) and placement.get("hosts"):
            hosts = [names.get(name, name) for name in placement["hosts"]]
            return document | {"placement": placement | {"hosts": hosts}}
        return document

    return list(map(renamed, documents))


def _named(documents: Iterable[Plain]) -> Iterator[tuple[str, str]]:
    for document in documents:
        if document.get("group"):
            yield "HostGroup", document["group"]
        if document.get("project"):
            yield "Project", document["project"]
        if document["kind"] == "HostGroup":
            yield from (("Project", name) for name in document.get("projects", ()))


def _merged(new: Plain, defaults: Defaults, stored: Stored, index: int) -> Plain:
    kind = new["kind"]
    if kind not in MERGED:
        return new
    project = (new.get("project") or "default") if "project" in KINDS[kind].model_fields else ""
    if old := stored(kind, project, new["name"]):
        _check_same_app(old, new, index)
        given = without_defaults(new, old, defaults)
        new = _updated(old, given, lambda kind, name: stored(kind, project, name))
    # A host is in Berth's spelling already, and a dump would lose a webhook's write-only fields.
    return new if kind in ("Host", "Webhook") else parse_document(new, index).plain()


def _updated(old: Plain, new: Plain, policy: Callable[[str, str], Plain | None]) -> Plain:
    match new["kind"]:
        case "Host":
            return _host(old, new)
        case "HostGroup":
            return _group(old, new)
        case "Project":
            return old | {"grants": _union(old.get("grants", []), new.get("grants", []))}
        case "Service":
            return _service(old, new, policy)
        case "Job":
            return _job(old, new, policy)
        case "Freeze":
            return _with_fields(old, new, FREEZE_TIMES)
        case "PlacementPolicy" | "RolloutPolicy":
            return _overlaid(old, new)
    return _with_fields(old, new)


def _check_same_app(old: Plain, new: Plain, index: int) -> None:
    """Many apps have a `web` and a `db`, and one must not take the place of another's."""
    if old.get("app") == new.get("app") or not old.keys() & {"app", "run", "from"}:
        return
    owner = f"of the app {old['app']}" if old.get("app") else "outside any app"
    advice = f"set its app to {new['app']} first" if new.get("app") else f"give --app {old['app']}"
    message = (
        f"The project has a {new['name']} {owner}. Import into another project, "
        f"or {advice} if they are the same."
    )
    raise Invalid(Problem(message, "app", index, f"{new['kind']} {new['name']}"))


def _with_fields(old: Plain, new: Plain, *together: set[str]) -> Plain:
    """The fields of both. If `new` has a field of a set in `together`, it replaces the set."""
    replaced = [name for names in together if names & new.keys() for name in names]
    result = _without(old, *replaced) | new
    for name in ADDED_TO.keys() & old.keys() & new.keys():
        result[name] = _added(old[name], new[name], ADDED_TO[name])
    return result


def _added(old: list[Any], new: list[Any], fields: tuple[str, ...]) -> list[Any]:
    """The stored items keep their order, so that the same file again changes nothing."""

    def identity(item: Any) -> object:
        return tuple(item.get(name) or "" for name in fields) if fields else item

    updates: dict[object, list[Any]] = {}
    for item in new:
        updates.setdefault(identity(item), []).append(item)
    result = []
    for item in old:
        waiting = updates.get(identity(item))
        result.append(waiting.pop(0) if waiting else item)
    return result + [item for waiting in updates.values() for item in waiting]


def _union(old: list[str], new: list[str]) -> list[str]:
    return list(dict.fromkeys([*old, *new]))


def _host(old: Plain, new: Plain) -> Plain:
    host = old | new
    for name in ("labels", "capacity", "scores"):
        if name in old and name in new:
            host[name] = old[name] | new[name]
    if "taints" in old and "taints" in new:
        taints = {(each["key"], each["effect"]): each for each in [*old["taints"], *new["taints"]]}
        host["taints"] = list(taints.values())
    # Other tools show a drained host as cordoned, and a table that was exported before the drain
    # shows it as active. Neither must call off a drain.
    if new.get("state") in ("active", "cordoned") and old.get("state") in OUT_OF_SERVICE:
        host["state"] = old["state"]
    if new.get("state") == "active" and "state" not in old:
        del host["state"]
    return host


def _group(old: Plain, new: Plain) -> Plain:
    group = old | new | {"projects": _union(old.get("projects", []), new.get("projects", []))}
    if _lists_members(new):
        # Ansible's members join those that the group has.
        earlier = old.get("selector")
        listed = [earlier] if isinstance(earlier, str) else earlier
        group["selector"] = listed and _union(listed, [new["selector"]])
    return group


def _lists_members(document: Plain) -> bool:
    return document["kind"] == "HostGroup" and document.get("selector") == MEMBER + document["name"]


def _fill_home_groups(documents: Sequence[Plain], result: list[Plain]) -> None:
    """If a stored group has no selector, it becomes the home group of members that have none."""
    homes = {
        new["selector"]: new["name"]
        for new, group in zip(documents, result, strict=True)
        if _lists_members(new) and "selector" not in group
    }
    for index, host in enumerate(result if homes else []):
        label = min(homes.keys() & host.get("labels", {}).keys(), default=None)
        if label and "group" not in host:
            result[index] = host | {"group": homes[label]}


def _service(old: Plain, new: Plain, policy: Callable[[str, str], Plain | None]) -> Plain:
    if "target" in old.get("scaling", {}):  # importing again does not undo what the target has done
        new = _without(new, "count")
    service = _workload(old, new, policy)
    if old.get("expose") and new.get("expose"):
        expose = service["expose"] = _with_fields(old["expose"], new["expose"])
        names = {name.lower(): name for name in expose.get("aliases", ())}
        expose["aliases"] = list(_without(names, expose["host"].lower()).values())
    if old.get("scaling") and new.get("scaling"):
        service["scaling"] = _scaling(old["scaling"], new["scaling"])
    return service


def _job(old: Plain, new: Plain, policy: Callable[[str, str], Plain | None]) -> Plain:
    """A job has either a `run` of its own, or a service's with another `command` and `env`."""
    old = _without(old, "from", "command", "env") if new.get("run") else _without(old, "run")
    return _workload(old, new, policy)


def _workload(old: Plain, new: Plain, policy: Callable[[str, str], Plain | None]) -> Plain:
    """The fields that services and jobs share."""
    if "per_host" in new:
        old = _without(old, "count", "scaling")
    elif "count" in new or "scaling" in new:
        old = _without(old, "per_host")
    result = _with_fields(old, new)
    for name, kind in POLICIES.items():
        if isinstance(new.get(name), dict) and name in old:
            result[name] = _policy(old[name], new[name], kind, policy)
    if "per_host" in new and "per_host" not in old and isinstance(result.get("placement"), dict):
        # The stored cap went with the old count, and would hold the service below its new size.
        cap = new.get("placement", {}).get("max_per_host")
        result["placement"] = result["placement"] | {"max_per_host": cap}
    result |= _entries_of_both(old, new, "resources", "env")
    if old.get("run") and new.get("run"):
        result["run"] = _run(old["run"], new["run"])
    return result


def _entries_of_both(old: Plain, new: Plain, *names: str) -> Plain:
    return {name: old[name] | new[name] for name in names if name in old and name in new}


def _policy(
    old: str | Plain, new: Plain, kind: str, policy: Callable[[str, str], Plain | None]
) -> str | Plain:
    """A shared policy is never edited: the service keeps it, or takes a changed copy."""
    if isinstance(old, dict):
        return _overlaid(old, new)
    shared = policy(kind, old) or {"kind": kind, "name": old}
    changed = _overlaid(shared, new)
    if parse_document(changed) == parse_document(shared):
        return old
    return _without(changed, "kind", "name", "project")


def _overlaid(old: Plain, new: Plain) -> Plain:
    result = _with_fields(old, new, *REPLACED_TOGETHER) | _entries_of_both(old, new, "waves")
    if old.get("steps") and new.get("steps"):
        result["steps"] = _with_gates(old["steps"], new["steps"])
    return result


def _with_gates(old: list[Plain], new: list[Plain]) -> list[Plain]:
    """Unless the file has gates, the stored ones stay with the step of the same size or place."""
    steps = [dict(step) for step in new]
    if any("gates" in step for step in new):
        return steps
    sizes = [step["to"] for step in new]
    unchanged = sizes == [step["to"] for step in old]
    for index, step in enumerate(old):
        if step.get("gates"):
            moved = not unchanged and step["to"] in sizes
            target = steps[sizes.index(step["to"]) if moved else min(index, len(steps) - 1)]
            target["gates"] = [*target.get("gates", []), *step["gates"]]
    return steps


def _scaling(old: Plain, new: Plain) -> Plain:
    listed = [*old.get("adjustments", []), *new.get("adjustments", [])]
    if "cpu" in old.get("target", {}) and "target" in new:
        new = new | {"target": old["target"] | new["target"]}
    return old | new | {"adjustments": list({each["name"]: each for each in listed}.values())}


def _run(old: Plain, new: Plain) -> Plain:
    incompatible = [
        name for runtime, names in INCOMPATIBLE.items() if runtime in new for name in names
    ]
    if "image" in new and "image" not in old:  # a program of the host is not in the image
        incompatible.append("command")
    old = _without_reused_paths(_without_moved_ports(_without(old, *incompatible), new), new)
    run = _with_fields(old, new, COMMAND_LINE)
    run |= _entries_of_both(old, new, "env", "files", "ports", "stop", "limits", "release")
    for name in old.get("ports", {}).keys() & new.get("ports", {}).keys():
        run["ports"][name] = _named_port(old["ports"][name], new["ports"][name])
    for name in {"health", "liveness", "active"} & old.keys() & new.keys():
        run[name] = _check(old[name], new[name])
    # The project's user cannot have volumes, or files at absolute paths.
    needs_own_user = run.get("volumes") or any(p.startswith("/") for p in run.get("files", ()))
    if needs_own_user and run.get("user") == PROJECT_USER:
        del run["user"]
    return run


def _named_port(old: Any, new: Any) -> Any:
    """Unless the file says where the port is published, it stays where it is."""
    if not isinstance(old, dict) or not isinstance(new, dict) or "port" in new:
        return new
    return {name: old[name] for name in ("port", "loopback") if name in old} | new


def _check(old: Plain, new: Plain) -> Plain:
    unusable = ("headers", "mode") if "command" in new else () if "http" in new else ("headers",)
    old = _without(old, *unusable)
    return _with_fields(old, new, CHECK_TARGET) | _entries_of_both(old, new, "headers")


def _without_reused_paths(old: Plain, new: Plain) -> Plain:
    """A path holds one thing, so a volume takes the place of a scratch folder at its path."""

    def path(item: Any) -> str:
        return posixpath.normpath(item["target"] if isinstance(item, dict) else item)

    kinds = ("volumes", "scratch", "mounts", "files")
    used = {path(item): kind for kind in kinds for item in new.get(kind, ())}
    result = dict(old)
    for kind in old.keys() & kinds:
        kept = [item for item in old[kind] if used.get(path(item), kind) == kind]
        result[kind] = {name: old[kind][name] for name in kept} if kind == "files" else kept
    return result


def _without_moved_ports(old: Plain, new: Plain) -> Plain:
    """A port that was the main one and now has a name, or the reverse, is not kept twice."""

    def is_tcp(port: object) -> bool:
        return isinstance(port, dict) and port.get("protocol", "tcp") == "tcp"

    named = [port.get("container_port") for port in new.get("ports", {}).values() if is_tcp(port)]
    if "port" not in new and old.get("container_port") in filter(None, named):
        old = _without(old, "port", "container_port")
        old |= {"port": "auto"} if "container_port" in new else {}
    if main := new.get("container_port"):
        ports = old.get("ports", {})
        moved = [n for n, p in ports.items() if is_tcp(p) and p.get("container_port") == main]
        old = old | {"ports": _without(ports, *moved)} if moved else old
    return old


def _without(document: Plain, *names: str) -> Plain:
    return {name: value for name, value in document.items() if name not in names}
