"""A container's volumes as mounts of the host, kept folders, scratch folders and files."""

import posixpath
from collections.abc import Collection

from placement.importers.batch import Plain, given
from placement.importers.fields import Fields
from placement.importers.kubernetes.configuration import (
    Configuration,
    Setting,
    refuse_missing,
)
from placement.importers.kubernetes.variables import Variables

FILES = "/berth/files/"  # where a container finds those `run.files` that have relative paths
NOT_KEPT = (
    "Berth keeps a claim's data only if a single instance uses it, so what is written here would "
    "be lost."
)
IN_MEMORY = (
    "Becomes a folder in memory, which counts towards the limit and is emptied by a restart."
)
OTHER_IDS = "The container's ids may not be the host's, so it may lack access. `run.root` gives it."


def add_volumes(
    run: Plain, pod: Fields, container: Fields, variables: Variables, kept: Collection[str]
) -> None:
    """`kept` are the names of the volumes whose data stays with the instance."""
    volumes = {each.required("name"): each for each in pod.parts("volumes")}
    mounted: dict[str, list[str]] = {}  # the parts of each volume that are mounted so far
    for mount in container.parts("volumeMounts"):
        name = mount.required("name")
        parts = mounted.setdefault(name, [])
        if name in kept:
            _add_folder(run, "volumes", mount, parts)
            continue
        volume = volumes.get(name) or mount.fail("name", "The pod has no such volume.")
        kind = next((field for field in volume.values if field != "name"), "emptyDir")
        if kind == "emptyDir":
            _check_empty_dir(volume)
            _add_folder(run, "scratch", mount, parts)
        elif kind == "hostPath":
            run.setdefault("mounts", []).append(_host_mount(volume.part(kind), mount))
        elif kind in ("configMap", "secret"):
            files = _files(volume, kind, mount, variables.configuration)
            for text in files.values():
                variables.check_literal(volume, text if isinstance(text, str) else "")
            _add_files(run, mount, files)
        else:
            other = f"Berth has no {kind[:80]} volumes, so this folder would be missing."
            volume.refuse("", NOT_KEPT if kind == "persistentVolumeClaim" else other, kind)
            mount.skip()
    for name, volume in volumes.items():
        if name not in mounted:
            why = "Not imported: the container does not mount it."
            volume.batch.note(volume.source, volume.path, why)
        if name not in mounted or name in kept:
            volume.skip()


def _target(mount: Fields) -> str:
    return posixpath.normpath("/" + mount.required("mountPath").lstrip("/"))


def _add_folder(run: Plain, field: str, mount: Fields, mounted_parts: list[str]) -> None:
    part = posixpath.normpath(f"/volume/{mount.text('subPath') or ''}") + "/"
    mount.batch.count_values(len(mounted_parts), mount.source)
    if any(part.startswith(other) or other.startswith(part) for other in mounted_parts):
        harm = "It would be a separate folder, without the files of the volume's other mount."
        mount.batch.refuse(mount.source, mount.path, harm, "mountedTwice")
    if mount.flag("readOnly"):
        mount.refuse("readOnly", "The container could write to this folder.")
    mounted_parts.append(part)
    run.setdefault(field, []).append(_target(mount))


def _check_empty_dir(volume: Fields) -> None:
    volume.batch.note(volume.source, volume.path, IN_MEMORY)
    settings = volume.part("emptyDir")
    settings.note("sizeLimit", why="Not imported: the container's memory limit caps the folder.")
    if settings.text("medium") not in (None, "", "Memory"):
        settings.refuse("medium", "The folder would be in ordinary memory.")


def _host_mount(host_path: Fields, mount: Fields) -> Plain:
    host_path.note("type")
    host_path.note("path", why=OTHER_IDS)
    source = "/".join(filter(None, [host_path.required("path"), mount.text("subPath")]))
    return given(source=source, target=_target(mount), read_only=mount.flag("readOnly") or None)


def _files(
    volume: Fields, field: str, mount: Fields, configuration: Configuration
) -> dict[str, Setting]:
    """What the mount shows, by absolute path in the container."""
    source, kind = volume.part(field), "Secret" if field == "secret" else "ConfigMap"
    name = source.required("secretName" if kind == "Secret" else "name")
    source.skip("optional")
    source.note("defaultMode", why="Not imported: a file is executable if it begins with #!.")
    mount.skip("readOnly")
    entries, items = configuration.entries(kind, name), source.parts("items")
    target, part = _target(mount), mount.text("subPath") or ""
    # Where the pod names a missing Secret's keys, the user can create a Secret for each.
    keys = [item.required("key") for item in items] or ([part] if part else [])
    if entries is None and kind == "Secret" and keys:
        entries = {key: configuration.secret_to_create(volume, name, key) for key in keys}
    if entries is None:
        refuse_missing(volume, "", kind, name)
        mount.skip()
        return {}
    paths = {} if items else {key: key for key in entries}
    for item in items:
        item.note("mode")
        key, path = item.required("key"), item.required("path")
        if key in entries:
            paths[path] = key
        elif not source.flag("optional"):
            item.refuse("", f"{name[:100]} has no such key, so it would be missing.", "missingKey")
    mount.batch.count_values(
        sum(1 + len(entries[key]) // 100 for key in paths.values()), mount.source
    )
    return {
        posixpath.normpath(f"{target.rstrip('/')}/{path.removeprefix(part)}"): entries[key]
        for path, key in paths.items()
        if not part or path == part or path.startswith(f"{part}/")
    }


def _add_files(run: Plain, mount: Fields, files: dict[str, Setting]) -> None:
    target = _target(mount)
    # Kubernetes mounts a whole folder, which hides what the image has there, such as nginx's
    # default site. Berth mounts single files, so a scratch folder goes underneath them.
    if files and target not in files and not f"{target}/".startswith(FILES):
        run.setdefault("scratch", []).append(target)
    for path, text in files.items():
        run.setdefault("files", {})[path.removeprefix(FILES)] = text
