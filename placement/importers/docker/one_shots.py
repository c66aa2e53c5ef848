"""Containers that run to completion, as release commands or as jobs."""

import re

from placement.importers.docker.containers import App, Container
from placement.importers.docker.needs import depends_on

ONE_SHOT_NAME = re.compile(r"(^|[_.-])(migrat\w*|init|setup|seed|create-?buckets?)($|[_.-])")


def read_one_shots(app: App) -> None:
    for container in list(app.containers.values()):
        others = app.containers.values()
        waiting = [each for each in others if container.name in each.awaited]
        needing = [each for each in others if container.name in each.needs]
        if not (waiting or _looks_like_one_shot(container)):
            continue
        for each in needing:
            each.needs = [name for name in each.needs if name != container.name]
            each.needs += [name for name in container.needs if name not in each.needs]
        if _as_release_command(app, container, waiting):
            continue
        container.is_job = True
        container.note("", f"Becomes a job. Start it with `berth job run {container.name}`.")
        for each in waiting:
            harm = f"It would start without waiting for {container.name} to complete."
            each.refuse("depends_on", harm, "service_completed_successfully")


def _looks_like_one_shot(container: Container) -> bool:
    """Whether it is likely to run once. As a service, it would be restarted whenever it ends."""
    settings = container.settings
    policy = settings.part("deploy").part("restart_policy").text("condition")
    restart = settings.text("restart") or policy or ""
    if settings.has("ports") or settings.has("healthcheck") or container.is_database:
        return False
    if restart in ("always", "unless-stopped", "any"):
        return False
    return bool(ONE_SHOT_NAME.search(container.name))


def _as_release_command(app: App, task: Container, waiting: list[Container]) -> bool:
    """Make the task a waiting service's release command. The other waiting ones need that one."""
    for service in waiting:
        others = [each for each in waiting if each is not service]
        if _can_run(service, task) and not any(depends_on(app, service, each) for each in others):
            service.commands["release"] = task.commands["command"]
            for each in others:
                each.needs += [] if service.name in each.needs else [service.name]
            task.note("", f"Becomes the release command of {service.name}.")
            del app.containers[task.name]
            return True
    return False


def _can_run(service: Container, task: Container) -> bool:
    """A release command has its service's image, variables and files, and none of its data."""
    same_settings = all(
        service.settings.values.get(name) == task.settings.values.get(name)
        for name in ("entrypoint", "user", "working_dir", "read_only")
    )
    return (
        same_settings
        and service.image == task.image
        and bool(task.commands.get("command"))
        and not (task.volumes or task.mounts or "release" in task.commands)
        and "release" not in service.commands
        and not _looks_like_one_shot(service)
        and task.env.items() <= service.env.items()
        and task.files.items() <= service.files.items()
    )
