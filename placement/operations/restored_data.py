"""After a restore, the hosts know more about stateful instances' data than the backup does."""

from collections import defaultdict

from placement.engine.state.values import Key
from placement.models import Instance, KeptData
from placement.store import bulk, kept_data
from placement.store.writing import Write

Role = KeptData.Role


def reconcile_data(write: Write) -> None:
    """Part of resuming, once the instances that hosts really run have been adopted."""
    # Such a folder may have been deleted long ago, and its name given to new data.
    KeptData.objects.filter(role=Role.DELETING).update(role=Role.OLD)
    running: dict[Key, dict[str, str]] = defaultdict(dict)
    rows = Instance.objects.filter(service__stateful=True, goal="run").exclude(state="pending")
    for project, service, name, host in bulk.select(
        rows, "service__project__name", "service__name", "name", "host__name"
    ):
        running[Key(project, service)][name] = host
    for key, hosts in running.items():
        kept_data.assign(write, key, hosts)
    copies: dict[str, list[KeptData]] = defaultdict(list)
    for row in KeptData.objects.all():
        copies[row.folder].append(row)
    for alike in copies.values():
        if own := next((row for row in alike if row.role == Role.OWN), None):
            _choose_copy(write, own, alike, runs=own.instance in running[own.key])
    kept_data.changed(write, {alike[0].key for alike in copies.values()})


def _choose_copy(write: Write, own: KeptData, alike: list[KeptData], *, runs: bool) -> None:
    """A stopped instance may have been moved since the backup. A person must say if it was."""
    newest = max(alike, key=lambda row: (row.used_at or 0, row is own))
    if runs:
        own.moving_to = ""
    elif newest is not own and not own.moving_to:
        own.moving_to = newest.host
        kept_data.forget_instance(write, own)
        message = (
            f"The data of {own.instance} on {newest.host} is newer than that on {own.host}. "
            "Finish the move to use it, or cancel the move."
        )
        write.record("instance.moving", own.ref, message)
    for row in alike:
        if row.host == own.moving_to:
            row.role = Role.TARGET
        elif row.role == Role.TARGET:
            row.role = Role.OLD
        if len(alike) > 1:
            write.update(row, "role", "moving_to")
