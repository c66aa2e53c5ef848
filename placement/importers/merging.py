"""Imported documents laid over the stored ones: an import adds and updates, and deletes nothing."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache

from placement.importers.ansible import MEMBER
from placement.importers.batch import Plain
from placement.importers.kubernetes.workloads import DEFAULT_SCALING
from placement.spec.documents import KINDS, parse_document
from placement.spec.errors import Invalid, Problem
from placement.spec.run import ONLY_FOR_IMAGES, PROJECT_USER

Stored = Callable[[str, str, str], Plain | None]  # by kind, project ("" for none) and name

# Each set describes one setting, so a file that gives one of them replaces them all.
REPLACED_TOGETHER = (
    {"hosts", "pattern", "selector"},
    {"max_surge", "max_unavailable", "batch_size", "min_in_service"},
)
# The fields of `run` that each runtime cannot be combined with.
INCOMPATIBLE = {
    "command": ("hooks",),
    "image": ("hooks", "artifact"),
    "artifact": ("image", *ONLY_FOR_IMAGES),
    "hooks": ("command", "image", *ONLY_FOR_IMAGES, "limits", "user"),
}
POLICIES = {"placement": "PlacementPolicy", "rollout": "RolloutPolicy"}
BUILT_IN = (("Project", "default"), ("HostGroup", "all"))


def merged(
    documents: Sequence[Plain], stored: Stored, hosts: Mapping[str, str] | None = None
) -> list[Plain]:
    """The documents to store, in the same order, then the groups and projects that they lack.

    `hosts` has the address of each stored host.
    """
    documents = _with_stored_names(documents, hosts or {})
    stored = cache(stored)
    result = [_merged(document, stored, index) for index, document in enumerate(documents)]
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
        if host["kind"] == "Host" and name == address and names.get(name) == name:
            names[name] = by_address.get(address, name)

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


def _merged(new: Plain, stored: Stored, index: int) -> Plain:
    kind = new["kind"]
    if kind == "Host":
        old = stored(kind, "", new["name"])
        return _host(old, new) if old else new
    if kind not in ("Service", "Job", "HostGroup", "Project", *POLICIES.values()):
        return new
    project = (new.get("project") or "default") if "project" in KINDS[kind].model_fields else ""
    old = stored(kind, project, new["name"])
    if old and new.get("app"):
        _check_same_app(old, new, index)
    if kind == "Job":
        return new
    if old and kind == "Service":
        new = _service(old, new, lambda kind, name: stored(kind, project, name))
    elif old and kind == "HostGroup":
        new = _group(old, new)
    elif old and kind == "Project":
        new = old | {"grants": _union(old.get("grants", []), new.get("grants", []))}
    elif old:
        new = _overlaid(old, new)
    return parse_document(new, index).plain()


def _check_same_app(old: Plain, new: Plain, index: int) -> None:
    """Many apps have a `web` and a `db`, and one must not take the place of another's."""
    if old.get("app") != new["app"] and old.keys() & {"app", "run", "from"}:
        owner = f"of the app {old['app']}" if old.get("app") else "outside any app"
        message = (
            f"The project has a {new['name']} {owner}. Import into another project, "
            f"or set its app to {new['app']} first if they are the same."
        )
        raise Invalid(Problem(message, "app", index, f"{new['kind']} {new['name']}"))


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
    # Other tools show a drained host as cordoned, which must not call off a drain.
    if new.get("state") == "cordoned" and old.get("state") in ("draining", "maintenance"):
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
    if new.get("scaling") == DEFAULT_SCALING and "count" not in new and "per_host" not in old:
        new = _without(new, "scaling")
    if "target" in old.get("scaling", {}):  # importing again does not undo what the target has done
        new = _without(new, "count")
    if "per_host" in new:
        old = _without(old, "count", "scaling")
    elif "count" in new or "scaling" in new:
        old = _without(old, "per_host")
    service = old | new
    for name, kind in POLICIES.items():
        if isinstance(new.get(name), dict) and name in old:
            service[name] = _policy(old[name], new[name], kind, policy)
    if "per_host" in new and "per_host" not in old and isinstance(service.get("placement"), dict):
        # The stored cap went with the old count, and would hold the service below its new size.
        cap = new.get("placement", {}).get("max_per_host")
        service["placement"] = service["placement"] | {"max_per_host": cap}
    for name in ("resources", "expose"):
        if old.get(name) and new.get(name):
            service[name] = old[name] | new[name]
    if old.get("scaling") and new.get("scaling"):
        service["scaling"] = _scaling(old["scaling"], new["scaling"])
    if old.get("run") and new.get("run"):
        service["run"] = _run(old["run"], new["run"])
    return service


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
    replaced = [name for names in REPLACED_TOGETHER if names & new.keys() for name in names]
    result = _without(old, *replaced) | new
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
    old = _without_moved_ports(old, new)
    run = _without(old, *incompatible) | new
    for name in ("env", "files", "ports", "stop"):
        if old.get(name) and new.get(name):
            run[name] = old[name] | new[name]
    # The project's user cannot have volumes, or files at absolute paths.
    needs_own_user = run.get("volumes") or any(p.startswith("/") for p in run.get("files", ()))
    if needs_own_user and run.get("user") == PROJECT_USER:
        del run["user"]
    if "start_period" in old.get("health", {}) and new.get("health"):
        run["health"] = {"start_period": old["health"]["start_period"]} | new["health"]
    return run


def _without_moved_ports(old: Plain, new: Plain) -> Plain:
    """A port that was the main one and now has a name, or the reverse, is not kept twice."""

    def is_tcp(port: object) -> bool:
        return isinstance(port, dict) and port.get("protocol", "tcp") == "tcp"

    named = [port.get("container_port") for port in new.get("ports", {}).values() if is_tcp(port)]
    if "port" not in new and old.get("container_port") in filter(None, named):
        old = _without(old, "port", "container_port")
    if main := new.get("container_port"):
        ports = old.get("ports", {})
        moved = [n for n, p in ports.items() if is_tcp(p) and p.get("container_port") == main]
        old = old | {"ports": _without(ports, *moved)} if moved else old
    return old


def _without(document: Plain, *names: str) -> Plain:
    return {name: value for name, value in document.items() if name not in names}
