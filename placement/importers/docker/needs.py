"""Works out each container's `needs`.

Under Docker a container resolves every other container's name. Under Berth it resolves only those
in its `needs`, so the names that its variables, commands and files use must be added there.
"""

import re
from functools import partial

from placement.importers.credentials import may_hold_address
from placement.importers.dependencies import all_needs
from placement.importers.docker.containers import App, Container
from placement.importers.host_names import HOST_OPTION, HOST_VARIABLE, with_host_names


def connect(app: App) -> None:
    """Add the services that a container's texts name to its needs, under their own names."""
    names = {alias: each.name for each in app.containers.values() for alias in each.aliases}
    names |= {name: name for name in app.containers}
    found = {
        each.name: _mentions(app, each, names | each.links) for each in app.containers.values()
    }
    for container in app.containers.values():
        for name, place in found[container.name].items():
            _add_need(app, container, app.containers[name], place)
    for database in app.containers.values():
        if database.is_database:
            _add_built_in_need(app, database)


def _add_built_in_need(app: App, database: Container) -> None:
    """A program often has its database's name built in.

    If some container names the database, so may the others with the same code, such as a web
    server's worker. If none names it, any may.
    """
    users = [each for each in app.containers.values() if database.name in each.needs]
    code = {origin for each in users for origin in _origins(each)}
    for other in app.containers.values():
        may_use = not users or bool(code & _origins(other))
        if not may_use or other.is_database or database.name in other.needs:
            continue
        if other.networks & database.networks and not depends_on(app, database, other):
            other.needs.append(database.name)


def _origins(container: Container) -> set[str]:
    """Its image, and the folder that this is built from."""
    context = container.settings.part("build").text("context")
    return {container.image, *([f"./{context}"] if context else [])}


def depends_on(app: App, start: Container, goal: Container) -> bool:
    """Whether `start` needs `goal`, directly or through others."""
    return goal.name in all_needs(
        start.name, lambda name: app.containers[name].needs, start.settings
    )


def _add_need(app: App, container: Container, other: Container, place: str) -> None:
    if other.name in container.needs or not container.networks & other.networks:
        return
    if not depends_on(app, other, container):
        container.needs.append(other.name)
    elif container.is_database or _is_shared(app, container, place):
        container.note(place, f"Names {other.name}, which this service cannot reach by name.")
    else:
        if other is container:
            harm = f"The container would not reach itself as {other.name}. Write localhost."
        else:
            harm = f"It would not know the name {other.name}, since that service needs this one."
        container.refuse(place, harm, "ownName" if other is container else "mutualNames")


def _is_shared(app: App, container: Container, place: str) -> bool:
    """Services often get one set of variables, of which each uses a part."""
    name = place.removeprefix("environment.")
    others = (each for each in app.containers.values() if each is not container)
    return name in container.env and any(o.env.get(name) == container.env[name] for o in others)


def _mentions(app: App, container: Container, names: dict[str, str]) -> dict[str, str]:
    """By service, where the container first names it. Aliases are rewritten on the way."""
    found: dict[str, str] = {}

    def rewritten(text: str, place: str, is_host: bool) -> str:
        def service(word: re.Match[str]) -> str:
            if names.get(word[0]) not in app.containers:
                return word[0]
            name = names[word[0]]
            if name == container.name and place == "health":
                name = "localhost"
            else:
                found.setdefault(name, place)
            if name != word[0]:
                container.note(place, f"The host name {word[0]} is now {name}.")
            return name

        app.batch.count_values(len(text) // 100, app.source)
        return with_host_names(text, service, is_host_setting=is_host)

    def edited(text: str, place: str, is_host: bool = False) -> str:
        return app.secrets.edited(text, partial(rewritten, place=place, is_host=is_host))

    for name, text in container.env.items():
        if may_hold_address(name, text):
            is_host = bool(HOST_VARIABLE.search(name))
            container.env[name] = edited(text, f"environment.{name}", is_host)
    for place, words in container.commands.items():
        pairs = zip(["", *words], words, strict=False)
        words[:] = [edited(word, place, bool(HOST_OPTION.fullmatch(by))) for by, word in pairs]
    for path, text in container.files.items():
        container.files[path] = edited(text, "volumes")
    return found
