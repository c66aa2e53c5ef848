"""A revision as agents are told of it. Many hosts get the same one, so it is worked out once."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from placement.agent_api.addresses import Needed, StoredLists, needed_by_task
from placement.agent_api.artifacts import with_credentials
from placement.agent_api.digests import LAST_GOOD_DIGEST, digest_orders
from placement.agent_api.placeholders import with_placeholders_filled
from placement.agent_api.tasks import OrderedTask
from placement.models import Installation, Revision, SecretVersion
from placement.models.secrets import decrypt
from placement.store import bulk
from placement.store.queries import Names, Rows

Ordered = dict[str, Any]  # shared between hosts and requests, so never written to
RevisionId = tuple[int, int]  # the service's id and the revision's number

MOST_KNOWN = 20_000

_revisions = Rows(
    lambda ids, numbers: Revision.objects.filter(service_id__in=ids, number__in=numbers),
    *("service_id", "service__project_id", "service__project__grants", "secrets"),
    *("digest", LAST_GOOD_DIGEST, "number", "run", "resources"),
    *("service__project__name", "service__name", "service__stateful", "service__expose"),
    *("service__needs", "service__addresses", "service__lists"),
)
# Positions in such a row. Rows stay plain sequences, since there can be very many.
SERVICE, PROJECT, PINS, NUMBER, RUN = 0, 1, 3, 6, 7
_secret_versions = Rows(
    lambda ids, names: SecretVersion.objects.filter(project_id__in=ids, name__in=names),
    *("project_id", "name", "number", "encrypted"),
)


class Known(NamedTuple):
    """Revisions that have been read, each with the version that its service had then."""

    shared: tuple[object, ...] = ()  # changes with anything else that they depend on
    revisions: dict[RevisionId, tuple[int, Ordered]] = {}


_known = Known()


def of_services(
    installation: Installation, wanted: Mapping[RevisionId, int]
) -> dict[RevisionId, Ordered]:
    """`wanted` gives the version of each one's service."""
    global _known
    changed = installation.changed
    shared = installation.identity, installation.pruned, *map(changed.get, ("Project", "Secret"))
    if _known.shared != shared or len(_known.revisions) > MOST_KNOWN:
        _known = Known(shared, {})
    known, ordered = _known.revisions, {}
    for key, version in wanted.items():
        if (entry := known.get(key)) and entry[0] == version:
            ordered[key] = entry[1]
    if not (missing := wanted.keys() - ordered.keys()):
        return ordered
    found = _revisions({service for service, _ in missing}, {number for _, number in missing})
    rows, lists = [row for row in found if (row[SERVICE], row[NUMBER]) in missing], StoredLists()
    for (*row, needs, addresses, listed), secrets in zip(rows, _secrets_of(rows), strict=True):
        key = row[SERVICE], row[NUMBER]
        if listed:  # a list changes while the service that uses it does not
            needed = lists.for_service(row[PROJECT], needs, addresses, listed)
            ordered[key] = _ordered(needed, secrets, row)
        else:
            ordered[key] = _without_lists(orjson.dumps([needs, addresses, secrets, row]))
            known[key] = wanted[key], ordered[key]
    return ordered


def of_task(task: OrderedTask, row: bulk.Row) -> Ordered:
    project, files = row[PROJECT], row[RUN].get("files", {})
    needed = needed_by_task(project, task.needs, task.job_run__addresses, files)
    return task.revision(_ordered(needed, _secrets_of([row])[0], row))


def _secrets_of(rows: Sequence[bulk.Row]) -> list[dict[str, str]]:
    """For each revision, the encrypted values that it pins."""
    pins = [[(row[PROJECT], *pin) for pin in row[PINS].items()] for row in rows]
    names = Names(name for each in pins for _, name, _ in each)
    found = _secret_versions({row[PROJECT] for row in rows}, names) if names else ()
    values = {(project, name, number): value for project, name, number, value in found}
    return [{pin[1]: values[pin] for pin in each if pin in values} for each in pins]


@lru_cache(maxsize=4_096)
def _without_lists(columns: bytes) -> Ordered:
    """The key holds all that the answer depends on, so no answer is ever out of date."""
    needs, addresses, secrets, row = orjson.loads(columns)
    return _ordered(Needed(needs, addresses), secrets, row)


def _ordered(needed: Needed, encrypted: dict[str, str], row: bulk.Row) -> Ordered:
    service, _, grants, _, digest, last_good, *rest = row
    number, run = rest[:2]
    secrets = {name: decrypt(value) for name, value in encrypted.items()}
    return with_credentials(
        with_placeholders_filled(_described(orjson.dumps(rest)) | {"secrets": secrets}, needed)
        | digest_orders(service, number, digest, last_good)
        | ({"root_granted": True} if "root" in grants and "mounts" in (run or ()) else {})
    )


@lru_cache(maxsize=256)
def _described(row: bytes) -> Ordered:
    number, run, resources, project, service, stateful, exposed = orjson.loads(row)
    revision = Revision(number=number, run=run, resources=resources).value()
    run = revision.run.for_agents(exposed=bool(exposed)) if revision.run else None
    about = {"project": project, "service": service, "number": number, "stateful": stateful}
    if exposed:
        about["exposed_host"] = exposed["host"]
    return about | {"resources": revision.resources, "run": run}
