"""Volumes that several containers mount. In Berth, a kept folder belongs to one instance."""

from collections import defaultdict
from pathlib import PurePosixPath

from placement.importers.docker.containers import App, Container


def check_sharing(app: App) -> None:
    users: dict[tuple[str, str], list[Container]] = defaultdict(list)
    for container in app.containers.values():
        for name in filter(None, container.volumes.values()):
            hosts = container.placement.get("hosts") or [""]
            for host in hosts:
                users[name, host] += [container] * min(container.count or 1, 2)
    for (name, _), sharing in users.items():
        if len(sharing) > 1:
            names = ", ".join(dict.fromkeys(each.name for each in sharing))[:200]
            harm = (
                f"{name[:100]} would not be shared: each mount in {names} gets its own folder. "
                "To share one, mount a folder of the host by its absolute path."
            )
            sharing[0].refuse("volumes", harm, "sharedVolume")
    _check_readers(app)
    _note_nested_folders(app)


def _check_readers(app: App) -> None:
    """A read-only mount becomes a copy, which would miss what another service writes later."""
    writers = {
        path: each
        for each in app.containers.values()
        for path in each.project_paths.intersection(each.volumes.values())
    }
    for container in app.containers.values():
        for path in sorted(container.project_paths.difference(container.volumes.values())):
            if writer := writers.get(path):
                harm = f"{path[:100]} would not be shared, so it lacks what {writer.name} writes."
                container.refuse("volumes", harm, "sharedVolume")


def _note_nested_folders(app: App) -> None:
    """Note a kept folder such as ./logs if another service mounts the whole project.

    That service seldom uses the folder, so this needs no waiver.
    """
    mounting = {path: each for each in app.containers.values() for path in each.project_paths}
    for container in app.containers.values():
        for path in sorted(container.project_paths.intersection(container.volumes.values())):
            outer = (mounting.get(str(each)) for each in PurePosixPath(path[:1000]).parents)
            if other := next((each for each in outer if each and each is not container), None):
                why = (
                    f"{path[:200]} is no longer shared with {other.name}, which mounts its parent."
                )
                container.note("volumes", why)
