"""A Compose service as a container, with what it takes from the rest of its file."""

import posixpath

from placement.importers.credentials import is_secret
from placement.importers.docker.compose.deploy import read_deploy
from placement.importers.docker.containers import App, Container
from placement.importers.docker.variables import read_dotenv
from placement.importers.docker.volumes import add_file
from placement.importers.fields import Fields

CONDITIONS = ("service_started", "service_healthy", "service_completed_successfully")


def read_service(
    app: App, model: Fields, name: str, variables: dict[str, str], image: str | None
) -> Container | None:
    """None if it has no image."""
    settings = model.part("services").part(name)
    image = _image(settings, name, image)
    if not image:
        return None
    container = Container(name, settings, image, _environment(app, settings, variables))
    read_deploy(container)
    _read_dependencies(container)
    _read_networks(container, model.part("networks"))
    _check_volumes(settings, model.part("volumes"))
    for kind, folder in (("secrets", "/run/secrets"), ("configs", "/")):
        for use in settings.parts(kind):
            target = posixpath.join(folder, use.text("target") or use.required("source"))
            _read_file(app, container, use, _declared(model.part(kind), use), target, variables)
    return container


def _image(settings: Fields, name: str, chosen: str | None) -> str | None:
    written = settings.text("image")
    settings.part("build").skip()
    if not (chosen or written):
        if not settings.has("build"):
            settings.fail("image", "Is required.")
        harm = (
            f"Berth builds no images. Push one, and name it as `image` or with --image {name[:100]}"
            "=IMAGE. Without one, the service would be left out."
        )
        settings.refuse("build", harm)
    elif not chosen and settings.has("build"):
        why = "Berth builds no images, so push this one to where the hosts can pull it."
        settings.batch.note(settings.source, settings.at("build"), why)
    return chosen or written


def _environment(app: App, settings: Fields, variables: dict[str, str]) -> dict[str, str]:
    env: dict[str, str] = {}
    for file in settings.parts("env_file"):
        path, is_optional = file.required("path"), file.flag("required") is False
        if (text := app.attachments.text(path)) is not None:
            env |= read_dotenv(text, path, app.batch, env | variables)
        elif not is_optional:
            harm = (
                f"{path[:200]} is not among the files, so its variables would be missing. "
                "A file outside the project's folder is sent only if you name it."
            )
            file.refuse("", harm, "missingEnvFile")
    written = settings.part("environment")
    for name in written.values:
        value = written.text(name)
        if value is None and name not in variables and is_secret(name, None):
            value = app.secrets.marker(name, None)
        elif value is None and (value := variables.get(name)) is None:
            app.batch.note(settings.source, name, "Is not set in .env, so it is left out.")
            env.pop(name, None)
            continue
        env[name] = value
    return env


def _read_dependencies(container: Container) -> None:
    settings = container.settings
    dependencies = settings.part("depends_on")
    for name in dependencies.values:
        dependency = dependencies.part(name)
        dependency.skip("required", "restart")
        container.needs.append(name)
        if dependency.choice("condition", *CONDITIONS) == CONDITIONS[-1]:
            container.awaited.append(name)
    for link in settings.texts("links"):
        name, _, alias = link.partition(":")
        container.needs += [] if name in container.needs else [name]
        if alias not in ("", name):
            container.links[alias] = name
            container.note("links", f"Reaches {name[:100]} by that name, not as {alias[:100]}.")


def _read_networks(container: Container, declared: Fields) -> None:
    settings = container.settings
    joined = settings.part("networks")
    container.networks = set(joined.values) or {"default"}
    container.aliases = list(filter(None, map(settings.text, ("container_name", "hostname"))))
    for name in joined.values:
        container.aliases += joined.part(name).texts("aliases")
        for address in filter(joined.part(name).has, ("ipv4_address", "ipv6_address")):
            joined.part(name).refuse(address, "The container would have another address.")
    if set(container.aliases) - {container.name}:
        why = "Containers are reached by the names of their services, and by no other."
        settings.batch.note(settings.source, "container_name, hostname and aliases", why)
    networks = [declared.part(name) for name in sorted(container.networks)]
    if all(network.flag("internal") for network in networks):
        container.refuse("networks", "The container could reach the internet.", "internal")
    for network in networks:
        if network.text("driver") not in (None, "bridge", "overlay"):
            network.refuse("driver", "The container would not be on this network.", "networkDriver")
        if _is_external(network):
            why = (
                "Containers outside this app and those inside it do not reach each other by name. "
                "Add such a service to `needs`, and give a proxy a port or an `expose`."
            )
            network.batch.note(network.source, network.path, why)
    if joined:
        why = "Not imported: all of Berth's containers on a host share one network."
        settings.batch.note(settings.source, "networks", why)


def _check_volumes(settings: Fields, declared: Fields) -> None:
    for mount in settings.parts("volumes"):
        if mount.text("type") != "volume" or not mount.has("source"):
            continue
        volume = declared.part(mount.required("source"))
        if _is_external(volume):
            harm = "A new kept folder would take the place of this volume, without its data."
            volume.refuse("external", harm, "existingData")
        if volume.has("driver_opts") or volume.text("driver") not in (None, "local"):
            harm = "A new kept folder on the instance's host would take the place of this storage."
            volume.refuse("", harm, "volumeDriver")


def _is_external(declaration: Fields) -> bool:
    return isinstance(declaration.raw("external"), dict) or bool(declaration.flag("external"))


def _declared(declarations: Fields, use: Fields) -> Fields:
    name = use.required("source")
    if name not in declarations.values:
        use.fail("", f'The file\'s `{declarations.path}` have no "{name[:100]}".')
    return declarations.part(name)


def _read_file(
    app: App,
    container: Container,
    use: Fields,
    declared: Fields,
    target: str,
    variables: dict[str, str],
) -> None:
    """One of `secrets` or `configs`. A secret that the files lack is for the user to create."""
    use.note("uid", "gid", "mode", why="Not imported: every user of the container can read it.")
    name, path = use.required("source"), declared.text("file")
    text = declared.text("content")
    if variable := declared.text("environment"):
        text = variables.get(variable)
    if declared.path.startswith("secrets"):
        text = app.attachments.text(path) if path else text
        container.files[target] = app.secrets.marker(name, text)
    elif path:
        add_file(app, container, use, path, target)
    else:
        container.files[target] = app.secrets.marker(name, None) if text is None else text
