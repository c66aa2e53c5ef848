"""The Compose files of one folder as an app."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import Any

from placement.importers.batch import Batch, fail
from placement.importers.docker import apps
from placement.importers.docker.attachments import Attachments, joined
from placement.importers.docker.compose.loading import Loader, dotenv_in, parsed
from placement.importers.docker.compose.services import read_service
from placement.importers.docker.containers import App, Choices
from placement.importers.docker.secrets import Secrets
from placement.importers.docker.variables import interpolate
from placement.importers.fields import Fields
from placement.spec.errors import nearest

DEFAULT_NAME = re.compile(r"(docker-)?compose(\.override)?\.ya?ml")
NAME = re.compile(r"(docker-)?compose([._-].*)?\.ya?ml")
SERVICES = re.compile(
    r"""^(["']?services["']?|\{?\s*"services") *:(?!\s+(hosts|children|vars):)""", re.MULTILINE
)
SETTING = re.compile(r"""\b(image|build|extends|ports|environment|command|volumes)"? *:""")
OTHER_FORMAT = re.compile(r"""^(kind|apiVersion|service_type) *:|"(kind|_meta)" *:""", re.MULTILINE)


def is_compose(name: str, text: str) -> bool:
    by_content = SERVICES.search(text) and SETTING.search(text)
    by_name = NAME.fullmatch(posixpath.basename(name)) and text.strip()
    return bool(by_content or by_name) and not OTHER_FORMAT.search(text)


def projects(paths: list[str], attachments: Attachments) -> list[list[str]]:
    """The files of each folder, in the order of merging, without those that others name."""
    named = {
        found
        for path in paths
        for each in _named_files(parsed(attachments, path, path))
        if (found := attachments.peek(joined(posixpath.dirname(path), each))) != path
    }
    by_folder: dict[str, list[str]] = {}
    for path in sorted(paths, key=_rank):
        if path not in named or named.issuperset(paths):
            by_folder.setdefault(posixpath.dirname(path), []).append(path)
        else:
            attachments.used.pop(path)
    return list(by_folder.values())


def translate(
    paths: list[str], attachments: Attachments, choices: Choices, batch: Batch
) -> set[str]:
    """Gives the names that an image may be chosen for."""
    source, folder = paths[0], posixpath.dirname(paths[0])
    variables = dotenv_in(folder, attachments, batch)
    name = choices.app or _app_name(paths, attachments, variables)
    app = App(name, source, batch, attachments, Secrets(name))
    loader = Loader(batch, attachments, app.secrets, {"COMPOSE_PROJECT_NAME": name} | variables)
    model = Fields(loader.model(paths), source, batch)
    if len(paths) > 1:
        batch.note(source, "", f"Overridden by {', then '.join(paths[1:])}.")
    profiles = choices.profiles or variables.get("COMPOSE_PROFILES", "").split(",")
    services = model.part("services")
    active = [name for name in services.values if _is_active(services.part(name), profiles)]
    _report_unset(loader, services.values.keys() - active)
    _note_unknown_profiles(services, choices.profiles)
    for each in active:
        image = choices.images.get(each) or _image_of_same_build(services, each, choices.images)
        if container := read_service(app, model, each, loader.variables, image):
            app.containers[each] = container
    _check_needs(app, services)
    for each in model.values.keys() - {"services", "volumes", "networks", "secrets", "configs"}:
        if each not in ("name", "version"):
            model.refuse(each)
    if not services:
        model.fail("services", "Is required.")
    apps.translate(app, on_one_host=True)
    return set(services.values)


def _rank(path: str) -> int:
    default = DEFAULT_NAME.fullmatch(posixpath.basename(path))
    return 2 if not default else 1 if default[2] else 0


def _named_files(value: Any, key: str = "") -> list[str]:
    """Those that a file extends or includes."""
    if isinstance(value, list):
        return [name for each in value for name in _named_files(each, key)]
    if not isinstance(value, dict):
        return [value] if key in ("include", "path", "file") and isinstance(value, str) else []
    inner = {"": ("services", "include"), "include": ("path",), "extends": ("file",)}
    if key == "services":
        return _named_files(list(value.values()), "service")
    names = inner.get(key, ("extends",))
    return [found for name in names for found in _named_files(value.get(name), name)]


def _app_name(paths: list[str], attachments: Attachments, variables: dict[str, str]) -> str:
    written = [each.get("name") for path in paths for each in parsed(attachments, path, path)]
    name = next((each for each in reversed(written) if isinstance(each, str)), "")
    try:
        name = interpolate(name, variables, lambda reference: reference.value or "")
    except ValueError as error:
        fail(paths[0], str(error), "name")
    folder = posixpath.basename(posixpath.dirname(paths[0]))
    name = variables.get("COMPOSE_PROJECT_NAME") or name or folder
    message = "The app needs a name. Give one with the import, or as `name` in the file."
    return re.sub("[^a-z0-9_-]", "", name.lower()).lstrip("_-") or fail(paths[0], message, "name")


def _is_active(service: Fields, profiles: Sequence[str]) -> bool:
    own = service.texts("profiles")
    if not own or "*" in profiles or set(own).intersection(profiles):
        return True
    service.note("profiles", why=f"Left out. To import it, give the profile {own[0][:100]}.")
    return False


def _note_unknown_profiles(services: Fields, chosen: Sequence[str]) -> None:
    known = {each for name in services.values for each in services.part(name).texts("profiles")}
    for profile in chosen:
        if profile not in (*known, "*"):
            why = f'No service has the profile "{profile[:100]}".{nearest(profile, known)}'
            services.batch.note(services.source, "", why)


def _image_of_same_build(services: Fields, name: str, images: Mapping[str, str]) -> str | None:
    """A worker or a migration often runs what `web` builds, and must not be left on older code."""
    own = services.part(name).values

    def is_same(other: Mapping[str, Any]) -> bool:
        if "build" not in other or own.get("image") != other.get("image"):
            return False
        return bool(own["build"] == other["build"] if "build" in own else own.get("image"))

    chosen = {
        image: other
        for other, image in images.items()
        if other in services.values and is_same(services.part(other).values)
    }
    if len(chosen) != 1:
        return None
    ((image, other),) = chosen.items()
    why = f"Gets the image that was chosen for {other[:100]}, since it runs the same build."
    services.batch.note(services.source, services.at(name), why)
    return image


def _report_unset(loader: Loader, inactive: set[str]) -> None:
    for source, path, (name, _, is_required) in dict.fromkeys(loader.unset):
        place, unset = ".".join(path)[:200], f"{name[:100]} is not set in .env"
        if path[:1] == ("name",) or (path[0] == "services" and set(path[1:2]) & inactive):
            continue
        if is_required:
            loader.batch.reject(source, f"{unset}, and the file requires it.", place)
        elif path[2:3] in (("environment",), ("build",), ("container_name",), ("logging",)):
            loader.batch.note(source, name, "Is not set in .env, so it is empty.")
        else:
            loader.batch.refuse(source, place, f"{unset}, so it would be empty.", "unsetVariable")


def _check_needs(app: App, services: Fields) -> None:
    for container in app.containers.values():
        for name in container.needs:
            if name not in services.values:
                hint = nearest(name, services.values)
                container.settings.fail("depends_on", f'There is no service "{name[:100]}".{hint}')
            if name not in app.containers:
                container.note("depends_on", f"Goes without {name}, which is left out.")
        container.needs = [name for name in container.needs if name in app.containers]
