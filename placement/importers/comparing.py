"""What to tell the user, or to refuse, once the files are compared with what is stored."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from placement.engine.wording import listed
from placement.importers.batch import Batch, Plain
from placement.importers.merging import COMMAND_LINE, OUT_OF_SERVICE

WORKLOADS = ("Service", "Job")
COMMAND_STAYS = (
    "Gets another image and keeps its stored entrypoint and command, since the file gives neither."
)

_listed = partial(listed, limit=10)


@dataclass(frozen=True)
class Compared:
    """One document as the files give it, as it is stored, and as it will be stored."""

    source: str
    given: Plain
    stored: Plain  # empty if it is new
    merged: Plain

    @property
    def project(self) -> str:
        return self.given.get("project") or "default"


@dataclass(frozen=True)
class Workload:
    """A stored service or job."""

    kind: str
    name: str
    app: str | None
    secrets: Sequence[str]


@dataclass(frozen=True)
class Installation:
    """What is stored beside the documents that the files name."""

    workloads: Callable[[str], Sequence[Workload]] = lambda project: ()
    is_new_value: Callable[[Plain], bool] = lambda secret: False


def compare(documents: Sequence[Compared], installation: Installation, batch: Batch) -> None:
    workloads = [each for each in documents if each.given["kind"] in WORKLOADS]
    for each in documents:
        if each.given["kind"] == "Host" and each.stored:
            _note_state(each, batch)
    for each in workloads:
        if each.stored:
            _check_volumes(each, batch)
            _note_kept_settings(each, batch)
            _note_resumed(each, batch)
    for project in dict.fromkeys(each.project for each in workloads):
        own = [each for each in documents if each.project == project]
        _compare_project(own, installation.workloads(project), installation.is_new_value, batch)


def _note_state(host: Compared, batch: Batch) -> None:
    if host.given.get("state") == "active" and host.stored.get("state") in OUT_OF_SERVICE:
        why = "An import does not end a drain or maintenance. Use `berth host activate`."
        batch.note(host.source, "state", why)


def _check_volumes(workload: Compared, batch: Batch) -> None:
    """Berth knows a kept folder by its path, so data does not follow a volume to another one."""
    given, stored = (
        each.get("run", {}).get("volumes", ()) for each in (workload.given, workload.stored)
    )
    gone, added = [p for p in stored if p not in given], [p for p in given if p not in stored]
    if gone and added:
        harm = (
            f"{_listed(added)} would be a new folder, without the data in {_listed(gone)}. "
            "If it is the same volume, mount it at its earlier path."
        )
        batch.refuse(workload.source, "volumes", harm, "movedVolume")


def _note_kept_settings(workload: Compared, batch: Batch) -> None:
    given, stored, merged = (
        each.get("run") or {} for each in (workload.given, workload.stored, workload.merged)
    )
    if not given:
        return
    kept = list(_not_given(given, merged))
    if "expose" in workload.merged and "expose" not in workload.given:
        kept.append("expose")
    if merged.keys() & COMMAND_LINE and not given.keys() & COMMAND_LINE:
        if stored.get("image") != merged.get("image"):
            batch.note(workload.source, "", COMMAND_STAYS)
        else:
            kept.append("its command")
    if kept:
        why = (
            f"Keeps what the files do not give: {_listed(kept)}. To remove that, edit it in Berth."
        )
        batch.note(workload.source, "", why)


def _not_given(given: Plain, merged: Plain) -> Iterator[str]:
    entries = {"volumes": "volume", "env": "variable", "files": "file", "ports": "port"}
    for field, noun in entries.items():
        own = given.get(field, ())
        yield from (f"the {noun} {name}" for name in merged.get(field, ()) if name not in own)
    targets = {mount["target"] for mount in given.get("mounts", ())}
    for mount in merged.get("mounts", ()):
        if mount["target"] not in targets:
            yield f"the mount {mount['target']}"
    for field in ("port", "health", "liveness", "release"):
        if field in merged and field not in given:
            yield f"run.{field}"


def _note_resumed(workload: Compared, batch: Batch) -> None:
    """Someone stopped it on purpose, and may not remember that the file says otherwise."""
    stored, merged = workload.stored, workload.merged
    if stored.get("paused") and not merged.get("paused"):
        batch.note(workload.source, "", "Was paused, and the file resumes its schedule.")
    if stored.get("count") == 0 and merged.get("count"):
        batch.note(workload.source, "", f"Was scaled to 0, and the file gives {merged['count']}.")


def _compare_project(
    documents: Sequence[Compared],
    stored: Sequence[Workload],
    is_new_value: Callable[[Plain], bool],
    batch: Batch,
) -> None:
    own = [each.merged for each in documents if each.given["kind"] in WORKLOADS]
    names, apps = {(each["kind"], each["name"]) for each in own}, [each.get("app") for each in own]
    others = [each for each in stored if (each.kind, each.name) not in names]
    for app in filter(None, dict.fromkeys(apps)):
        if absent := [each.name for each in others if each.app == app]:
            why = (
                f"Keeps what is not among the files: {_listed(absent)}. An import deletes nothing."
            )
            batch.note(f"App {app}", "", why)
    users: dict[str, list[Workload]] = {}
    for workload in stored:
        for name in workload.secrets:
            users.setdefault(name, []).append(workload)
    for secret in (each for each in documents if each.given["kind"] == "Secret"):
        name = secret.given["name"]
        outside = [each.name for each in users.get(name, ()) if (each.kind, each.name) not in names]
        if not outside or not is_new_value(secret.given):
            continue
        if any(each.app in apps for each in users[name]):
            batch.note(secret.source, name, f"Its new value also goes to {_listed(outside)}.")
        else:
            harm = (
                f"The project has this Secret for another app, and {_listed(outside)} would get "
                "the new value. Rename it, or import into another project."
            )
            batch.refuse(secret.source, name, harm, "sharedSecret")
