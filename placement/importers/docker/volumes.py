"""What is mounted in a container: kept folders, the project's files, and folders of the host."""

import posixpath
import re

from placement.importers.batch import Plain, given
from placement.importers.docker.attachments import joined
from placement.importers.docker.containers import App, Container
from placement.importers.fields import Fields

# A folder with such a name, inside the container or outside, is taken to be written by the program.
DATA = re.compile(
    r"^/var/(lib|log)/|^/config$|(^|[/_.-])(\w*data|db|database|storage|uploads?|media|logs?|cache"
    r"|backups?|downloads|letsencrypt|volumes?|results|outputs?|notebooks)(/|$)"
)
NEVER_DATA = re.compile(r"/docker-entrypoint|\w\.[A-Za-z]\w{0,7}$")  # scripts, and single files
# These hold what the program reads, even under a folder such as ./database.
SETTINGS_TARGET = re.compile(r"/(etc/|docker-entrypoint)")
SETTINGS_FOLDER = re.compile(r"/(conf(ig|\.d)?|init|scripts|sql|schema|migrations|seeds)$")
NOT_STORAGE = re.compile(r"/(dev|proc|sys|run|var/run|tmp|etc/(localtime|timezone))(/|$)")
# An image is seldom built with these, even if they are beside its source code.
NOT_SOURCE = re.compile(
    r"^/etc/|/docker-entrypoint|/\.?(secrets?|certs?|keys|ssl|tls|conf(ig)?s?|credentials)(/|$)"
)
DEPENDENCIES = re.compile(r"/(node_modules|\.?venv|vendor|\.next|\.nuxt|__pycache__|target)$")
SQLITE = re.compile(r"(?:sqlite[\w+]*:/{3}|sqlite3?:|file:)?(?P<path>[\w./-]+\.(?:db|sqlite3?))")
WINDOWS_DRIVE = re.compile(r"[A-Za-z]:[\\/](?=.*:)")


def long_form(entry: str, folder: str) -> Plain:
    """From SOURCE:TARGET:OPTIONS. Relative paths start at `folder`."""
    drive = entry[:2] if WINDOWS_DRIVE.match(entry) else ""
    source, _, rest = entry.removeprefix(drive).partition(":")
    target, _, options = rest.partition(":")
    if not rest:
        return {"type": "volume", "target": source}
    is_path = drive or source.startswith((".", "/", "~")) or "/" in source
    return given(
        type="bind" if is_path else "volume",
        source=bind_source(drive + source, folder) if is_path else source,
        target=target,
        read_only="ro" in options.split(",") or None,
    )


def bind_source(path: str, folder: str) -> str:
    """An absolute path is on the host. Any other is among the attachments."""
    return path if path.startswith(("/", "~")) else joined(folder, path)


def read_volumes(app: App, container: Container) -> None:
    settings = container.settings
    in_image: dict[str, Fields] = {}  # the mounts of source code, by target
    for mount in settings.parts("volumes"):
        target = posixpath.normpath(mount.required("target"))
        kind, source = mount.text("type") or "volume", mount.text("source") or ""
        mount.skip("bind", "consistency", "tmpfs", "read_only")
        mount.part("volume").skip("nocopy")
        if kind == "bind" and not source.startswith("/"):
            container.project_paths.add(source)
        if kind == "tmpfs":
            container.scratch.append(target)
        elif kind == "volume":
            container.volumes[target] = source
        elif kind != "bind":
            mount.refuse("", f"Berth has no {kind[:40]} mounts, so this would be missing.", kind)
        elif source.startswith("/"):
            _host_folder(container, mount, posixpath.normpath(source), target)
        elif _is_source_code(app, container, mount, source, target):
            in_image[target] = mount
        else:
            _project_path(app, container, mount, source, target)
    for target, mount in in_image.items():
        _leave_to_image(container, mount, target)
    container.scratch += [each.partition(":")[0] for each in settings.texts("tmpfs")]
    if settings.has("shm_size"):
        settings.note("shm_size", why="/dev/shm is limited only by the container's memory.")
        container.scratch.append("/dev/shm")


def host_folders(container: Container) -> set[str]:
    return {each["source"] for each in container.mounts if not NOT_STORAGE.match(each["source"])}


def writes_to_host(container: Container) -> bool:
    return any(
        not (mount.get("read_only") or NOT_STORAGE.match(mount["source"]))
        for mount in container.mounts
    )


def add_file(app: App, container: Container, holder: Fields, path: str, target: str) -> None:
    if (text := app.attachments.text(path)) is not None:
        app.batch.count_values(1 + len(text) // 100, holder.source)
        container.files[target] = text
    elif app.attachments.find(path):
        harm = f"{path[:200]} is not text, so the container would lack it."
        holder.refuse("", harm, "binaryFile")
    else:
        harm = f"{path[:200]} is not among the files, so the container would lack it."
        holder.refuse("", harm, "missingFile")


def _host_folder(container: Container, mount: Fields, source: str, target: str) -> None:
    read_only = mount.flag("read_only")
    if source.endswith("/docker.sock"):
        harm = (
            "Berth manages its containers itself, and gives them none of the file's labels or "
            "networks, so a program that uses Docker's socket may not work as it did."
        )
        mount.refuse("", harm, "dockerSocket")
    why = "A path of the host must exist there, and the project needs the grant host_mounts."
    container.note("volumes", why)
    container.mounts.append(given(source=source, target=target, read_only=read_only or None))


def _is_file(target: str) -> bool:
    return bool(NEVER_DATA.search(target)) and not target.endswith(".d")


def _is_data(app: App, mount: Fields, path: str, target: str) -> bool:
    inside_project = posixpath.relpath(f"/{path}", f"/{posixpath.dirname(app.source)}")
    holds_settings = SETTINGS_TARGET.match(target) or SETTINGS_FOLDER.search(inside_project)
    is_named_so = DATA.search(target) or (DATA.search(inside_project) and not holds_settings)
    return bool(is_named_so) and not (mount.flag("read_only") or _is_file(target))


def _is_source_code(app: App, container: Container, mount: Fields, path: str, target: str) -> bool:
    """The whole build context, or a part of it under its own name, as in ./src:/app/src."""
    context = container.settings.part("build").text("context")
    if not context or _is_file(target) or _is_data(app, mount, path, target):
        return False
    is_inside = context == "." or path.startswith(f"{context}/")
    keeps_its_name = posixpath.basename(path) == posixpath.basename(target)
    return path == context or (is_inside and keeps_its_name and not NOT_SOURCE.search(target))


def _leave_to_image(container: Container, mount: Fields, target: str) -> None:
    why = (
        "Not mounted: it is a part of the build, so the image is taken to have it. "
        "What the container writes there is not kept."
    )
    mount.batch.note(mount.source, mount.path, why)
    # A volume at node_modules only keeps the mounted source from hiding the image's packages.
    # As a kept folder, it would hide the packages of every later image.
    for path in filter(DEPENDENCIES.search, list(container.volumes)):
        if path.startswith(f"{target}/"):
            del container.volumes[path]
            container.note("volumes", f"{path[:200]} is not kept, so it is each image's own.")
    kept = tuple(f"{path}/" for path in container.volumes)
    for found in filter(None, (SQLITE.fullmatch(text[:300]) for text in container.env.values())):
        path = posixpath.normpath(posixpath.join(target, found["path"]))
        if path.startswith(f"{target}/") and not path.startswith(kept):
            harm = f"The database {path} would be lost at an update. Put it into a volume."
            mount.refuse("", harm, "writableFile")


def _project_path(app: App, container: Container, mount: Fields, path: str, target: str) -> None:
    is_writable, is_file = not mount.flag("read_only"), _is_file(target)
    if _is_data(app, mount, path, target):
        container.volumes[target] = path
    elif path == "." or app.source.startswith(f"{path}/"):
        harm = "The project's whole folder is not copied, so a new kept one would take its place."
        mount.refuse("", harm, "missingFolder")
        container.volumes[target] = path
    elif names := app.attachments.under(path):
        container.scratch.append(target)  # it hides the image's files there, as the mount does
        for name in names:
            add_file(app, container, mount, name, posixpath.join(target, name[len(path) + 1 :]))
        if is_writable:
            why = "Its files are copied. What the container writes there is lost at a restart."
            app.batch.note(mount.source, mount.path, why)
    elif is_file or not is_writable or app.attachments.find(path):
        add_file(app, container, mount, path, target)
        if is_writable and container.files.get(target) == "":
            harm = "What the container writes to this empty file would be lost at an update."
            mount.refuse("", harm, "writableFile")
    else:
        harm = f"{path[:200]} is not among the files, so a new kept folder would take its place."
        mount.refuse("", harm, "missingFolder")
        container.volumes[target] = path
