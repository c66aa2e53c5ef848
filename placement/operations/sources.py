"""`--source` and `--prune`: deleting what earlier applies under a name held, and this one lacks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from placement.access.actors import Actor
from placement.engine.admission.changes import Change
from placement.engine.admission.in_use import earlier_uses
from placement.engine.admission.losses import Loss, LossKind
from placement.engine.admission.references import BUILT_IN, why_it_must_stay
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key
from placement.engine.wording import listed
from placement.models import SourcedDocument
from placement.spec.errors import Invalid, Problem
from placement.spec.fields import Document, Ref
from placement.store import bulk

NEVER_PRUNED = ("Host", "Secret", "Project")  # a project holds its secrets


class Source(NamedTuple):
    name: str
    scope: str  # the project that the request is for, if it names one
    prune: bool


def to_prune(
    actor: Actor, fleet: Fleet, source: Source | None, documents: Sequence[Document]
) -> list[Ref]:
    """Only in the projects that the documents are in, so that one name can serve staging and
    production without either apply deleting the other's services."""
    if not (source and source.prune):
        return []
    if not documents:
        raise Invalid(Problem("There are no documents, so nothing is pruned.", "prune"))
    given = {document.ref for document in documents}
    projects = {ref.project for ref in given} - {""}
    earlier = SourcedDocument.objects.filter(source=source.name)
    refs = (
        row.ref
        for row in earlier
        if (row.project in projects if row.project else row.scope == source.scope)
    )
    return sorted(
        ref for ref in refs if ref not in given and actor.may_edit(ref) and _may_go(fleet, ref)
    )


def _may_go(fleet: Fleet, ref: Ref) -> bool:
    if ref.kind == "Service":
        key = Key(ref.project, ref.name)
        return fleet.wants(key) and not fleet.service(key).document.stateful
    return ref not in BUILT_IN and fleet.get(ref) is not None


def still_used(change: Change, pruned: Sequence[Ref]) -> dict[Ref, str]:
    """Those that a running or last good revision uses, and all that they use in turn, with why."""
    kept: dict[Ref, str] = {}
    fleet = change.fleet.copy() if pruned else change.fleet
    while found := _in_use(fleet, [ref for ref in pruned if ref not in kept]):
        kept |= found
        for ref in found:
            if ref.kind == "Service":
                fleet.amend(Key(ref.project, ref.name), deleted=False)
            else:
                fleet.put(change.replaced[ref])
    later = "It is kept until a later apply finds it unused."
    return {ref: f"{why} {later}" for ref, why in kept.items()}


def _in_use(fleet: Fleet, refs: Sequence[Ref]) -> dict[Ref, str]:
    uses, found = earlier_uses(fleet) if refs else {}, {}
    for ref in refs:
        key = Key(ref.project, ref.name)
        if ref.kind != "Service":
            found[ref] = why_it_must_stay(fleet, ref)
        elif users := [
            *(other.name for other in fleet.needing(key) if fleet.wants(other)),
            *(who for _, who in uses.get(key, ())),
        ]:
            found[ref] = f"Is used by {listed(users)}."
    return {ref: why for ref, why in found.items() if why}


def as_losses(pruned: Sequence[Ref]) -> list[Loss]:
    """What makes each of them need confirmation."""
    return [
        Loss(
            Key(ref.project, ref.name),
            LossKind.DOCUMENT,
            f"{ref} is not among the documents, and is pruned.",
        )
        for ref in pruned
    ]


def record(source: Source | None, documents: Sequence[Document], deleted: Sequence[Ref]) -> None:
    """A document belongs to the last source that it was applied under, until it is deleted."""
    _forget(ref for ref in deleted if ref.kind not in NEVER_PRUNED)
    if source:
        refs = [each.ref for each in documents if each.kind not in NEVER_PRUNED]
        _forget(refs)
        rows = [(source.name, source.scope, *ref) for ref in refs]
        bulk.insert(SourcedDocument, ("source", "scope", *Ref._fields), rows)


def _forget(refs: Iterable[Ref]) -> None:
    names = defaultdict(list)
    for ref in refs:
        names[ref.kind, ref.project].append(ref.name)
    for (kind, project), each in names.items():
        for chunk in bulk.chunks(each):
            SourcedDocument.objects.filter(kind=kind, project=project, name__in=chunk).delete()
