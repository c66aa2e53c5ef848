"""Changes that would part stateful instances from their data, and so need confirmation."""

import posixpath
from collections.abc import Iterator, Sequence

from placement.engine.admission.losses import Loss, LossKind
from placement.engine.state.fleet import Fleet
from placement.engine.state.kept_data import OWNED, Kept
from placement.engine.state.values import Key
from placement.engine.wording import listed
from placement.spec.fields import Ref
from placement.spec.run import Run


def data_losses(before: Fleet, after: Fleet, refs: Sequence[Ref]) -> list[Loss]:
    return [*_by_hosts(before, after, refs), *_by_documents(before, after, refs)]


def _data_of(fleet: Fleet, key: Key) -> list[Kept]:
    """What its instances use now, or would use if they started."""
    kept = {each[:2]: each for each in fleet.kept(key) if each.state != "unused"}
    if key in fleet and fleet.service(key).document.stateful:
        kept |= {each[:2]: Kept(each.name, each.host) for each in fleet.instances(key)}
    return sorted(kept.values())


def passed_over(fleet: Fleet, key: Key) -> list[Kept]:
    """The kept data that would stay unused if the service became stateful now, because
    instances that never had it run in its place."""
    own = {each[:2]: each for each in fleet.kept(key) if each.state in OWNED}
    present = {each[:2] for each in fleet.instances(key)}
    asked, with_data = fleet.service(key).document.count, len(present & own.keys())
    if with_data >= min(len(present), len(present) if asked is None else asked):
        return []
    return sorted(each for place, each in own.items() if place not in present)


def _named(data: list[Kept]) -> str:
    return listed([f"{each.instance} on {each.host}" for each in data])


def _by_documents(before: Fleet, after: Fleet, refs: Sequence[Ref]) -> Iterator[Loss]:
    for key in (Key(ref.project, ref.name) for ref in refs if ref.kind == "Service"):
        if not after.wants(key):
            continue
        stateful = after.service(key).document.stateful
        was = before.service(key).document.stateful if before.wants(key) else None
        if stateful and was:
            yield from _by_dropped_volumes(before, after, key)
        if stateful == was or not (stateful or was):
            continue
        data = [each for each in _data_of(before, key) if each.state in OWNED]
        if not stateful and data:
            yield Loss(
                key,
                LossKind.DATA,
                f"Without `stateful`, it stops using the data of {_named(data)}: its instances "
                "start without BERTH_DATA, and may move or run twice. The data is kept.",
            )
        if stateful and (idle := passed_over(after, key)):
            yield Loss(
                key,
                LossKind.DATA,
                f"Its present instances do not get the kept data of {_named(idle)}. "
                "To use that data, scale it to 0 before making it stateful.",
            )


def _by_dropped_volumes(before: Fleet, after: Fleet, key: Key) -> Iterator[Loss]:
    if harm := dropped_volumes(before, key, after.service(key).document.run):
        yield Loss(key, LossKind.DATA, harm)


def dropped_volumes(fleet: Fleet, key: Key, run: Run | None) -> str:
    """What the service's instances would lose with this `run`, if anything."""
    if not (dropped := sorted(_volumes(fleet.service(key).document.run) - _volumes(run))):
        return ""
    if not (data := [each for each in _data_of(fleet, key) if each.state in OWNED]):
        return ""
    return (
        f"{_named(data)} would start without the data in {listed(dropped)}, unless the image "
        "has a VOLUME there. The data is kept."
    )


def _volumes(run: Run | None) -> set[str]:
    return {posixpath.normpath(path) for path in run.volumes} if run else set()


def _by_hosts(before: Fleet, after: Fleet, refs: Sequence[Ref]) -> Iterator[Loss]:
    going = {ref.name for ref in refs if ref.kind == "Host" and _goes(before, after, ref)}
    for key in before.keys_with_data() if going else ():
        if data := [each for each in _data_of(before, key) if each.host in going]:
            yield Loss(
                key,
                LossKind.DATA,
                f"The data of {_named(data)} would be out of reach. Nothing starts in its place "
                "until the host is back with that data, or someone moves or deletes the data.",
            )


def _goes(before: Fleet, after: Fleet, ref: Ref) -> bool:
    """Whether the host is deleted, or its agent dismissed."""
    if not before.get(ref):
        return False
    if not after.get(ref):
        return True
    return before.host_facts(ref.name).agent and not after.host_facts(ref.name).agent
