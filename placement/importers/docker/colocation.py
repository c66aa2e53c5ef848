"""Which of an app's containers must share a host, to reach each other or a folder there."""

from collections import Counter
from collections.abc import Iterator

from placement.importers.docker.containers import App, Container
from placement.importers.docker.volumes import host_folders


def keep_together(app: App) -> None:
    """Only on its own host does a container reach all of another's ports, as under Compose."""
    groups = list(_groups(app))
    _note_separate_groups(app, groups)
    for group in groups:
        # The others are placed beside one container, so that one must need none of them.
        free = [each for each in group if not each.needs and each.count and not each.is_job]
        if len(group) < 2 or not free:
            continue
        first = max(free, key=lambda each: (each.count == 1, bool(each.volumes), each.is_database))
        for each in group:
            if each is not first and each.count is not None:
                beside = [first.name, *(each.needs if first.count != 1 else [])]
                each.placement["beside"] = list(dict.fromkeys(beside))
            elif each.needs:
                harm = "From other hosts, it would reach only the published ports of its needs."
                each.refuse("deploy.mode", harm, "otherHosts")
        why = (
            f"{', '.join(each.name for each in group)[:300]} share a host. Each reaches by name "
            "only the services in its `needs`, so add any that its image names to depends_on."
        )
        app.batch.note(app.source, "", why)


def check_fixed_hosts(app: App) -> None:
    """Where the file names the hosts, a needed container may be on none of its client's."""
    for container in app.containers.values():
        for other in (app.containers[name] for name in container.needs):
            own, others = container.placement["hosts"], other.placement["hosts"]
            if other.is_database and not (set(own) & set(others) or _is_published(other)):
                harm = (
                    f"From {own[0][:100]} it would not reach {other.name}, which publishes no port "
                    f"on {others[0][:100]}. If these are one host, spell them alike."
                )
                container.refuse("hosts", harm, "otherHosts")


def _is_published(container: Container) -> bool:
    return any(not port.startswith("127.") for port in container.settings.texts("ports"))


def _note_separate_groups(app: App, groups: list[list[Container]]) -> None:
    networks = Counter(
        name for group in groups for name in {name for each in group for name in each.networks}
    )
    if max(networks.values(), default=0) > 1:
        names = ", ".join(group[0].name for group in groups)[:300]
        why = (
            f"{names} do not reach each other by name, and may run on different hosts. "
            "If an image has another service's name built in, add that to depends_on."
        )
        app.batch.note(app.source, "", why)


def _groups(app: App) -> Iterator[list[Container]]:
    """The sets of containers that are connected by needs, or by a folder of their host."""
    groups = {name: {name} for name in app.containers}
    first_users: dict[str, str] = {}
    for container in app.containers.values():
        sharing = [first_users.setdefault(each, container.name) for each in host_folders(container)]
        for name in (*container.needs, *sharing):
            if name not in groups[container.name]:
                both = groups[container.name] | groups[name]
                groups.update(dict.fromkeys(both, both))
    for names in {min(group): group for group in groups.values()}.values():
        yield [each for each in app.containers.values() if each.name in names]
