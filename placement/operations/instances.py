"""Restarting one instance."""

from placement.access.actors import Actor
from placement.access.lookups import first_or_not_found
from placement.errors import Conflict
from placement.models import Instance, Role
from placement.operations.restoring import HELD
from placement.store.writing import Write, writing


def restart_instance(*, actor: Actor, project: str, name: str, cancel: bool = False) -> Instance:
    """The scheduler does it once the service's budget allows. Asking twice restarts it once."""
    actor.require(Role.OPERATOR, project)
    with writing(actor) as write:
        found = Instance.objects.filter(service__project__name=project, name=name)
        instance = first_or_not_found(
            found.select_related("service__project", "host__agent"), f"Instance {name}"
        )
        if not cancel and (obstacle := _why_no_restart(write, instance)):
            raise Conflict(obstacle)
        if instance.restart == cancel:
            instance.restart = not cancel
            write.save(instance, "restart")
            write.mark_due([instance.service_id])
            news = f"Cancelled the restart of {name}." if cancel else f"Asked to restart {name}."
            write.record("instance.restart", instance.service.ref, news)
    return instance


def restart_message(instance: Instance) -> str:
    if instance.restart:
        return f"{instance.name} restarts as soon as the budget of {instance.service.name} allows."
    return f"{instance.name} will not restart."


def _why_no_restart(write: Write, instance: Instance) -> str:
    service, host = instance.service, instance.host
    if write.installation.restored:
        return HELD
    if service.unmanaged:
        return f"{service.name} is unmanaged, so Berth starts and stops none of its instances."
    if not instance.start:
        return f"{instance.name} runs nothing."
    if instance.goal != "run" or service.deleted:
        return f"{instance.name} is stopped, or is being stopped."
    if not host.reachable or host.state == "maintenance":
        return f"Its host {host.name} is {'in maintenance' if host.reachable else 'silent'}."
    return ""
