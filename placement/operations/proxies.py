"""Recording what proxies fetch, and forgetting one that is gone."""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any

from django.db import OperationalError
from django.db.models import QuerySet

from placement import clock
from placement.access.actors import Actor
from placement.access.lookups import first_or_not_found
from placement.models import Proxy, Token
from placement.operations.tokens import visible_tokens
from placement.store.writing import Write, writing


def visible_proxies(actor: Actor) -> QuerySet[Proxy]:
    tokens = visible_tokens(actor).values("id")
    return Proxy.objects.filter(token__in=tokens).select_related("token__project")


def record_fetch(
    *, actor: Actor, version: int, service_ids: Collection[int]
) -> Callable[[], None] | None:
    """Record that the actor, if it is a proxy, is being given this version of these routes.

    Which services it routes must be stored before it has them. A late record of the rest only
    delays stops. So if the services are the same, this gives a function to call after the answer,
    and the proxy does not wait for the database's write lock.
    """
    if not (actor.token and actor.token.proxy):
        return None
    with suppress(OperationalError):
        row = Proxy.objects.filter(token=actor.token)
        if proxy := row.first():
            changes = _after_fetch(proxy, version, service_ids)
            if changes["services"] == proxy.services and not proxy.silent:
                del changes["services"]
                # By then a later fetch may have been recorded.
                return partial(_store, row.filter(fetched_at=proxy.fetched_at), changes)
            _store(row, changes)
        if not proxy or proxy.silent:
            _record_arrival(actor, actor.token, version, service_ids)
    return None


def _after_fetch(proxy: Proxy, version: int, service_ids: Collection[int]) -> dict[str, Any]:
    if not proxy.has_applied_last(now := clock.now()):
        # `fetched_at` stays. If each fetch moved it, a proxy that polls often would never count
        # as having applied a list.
        return {"seen_at": now, "services": sorted({*proxy.services, *service_ids})}
    return {
        "seen_at": now,
        "applied": proxy.fetched,
        "applied_services": proxy.services,
        "fetched": version,
        "fetched_at": now,
        "services": sorted(service_ids),
    }


def _store(row: QuerySet[Proxy], changes: dict[str, Any]) -> None:
    # A full disk must not keep routes from a proxy. Stops then wait until it can be recorded.
    with suppress(OperationalError):
        row.update(**changes)


def _record_arrival(actor: Actor, token: Token, version: int, service_ids: Collection[int]) -> None:
    with writing(actor) as write:
        first = {"fetched": version, "services": sorted(service_ids)}
        times = dict.fromkeys(("seen_at", "fetched_at"), write.now)
        proxy, created = Proxy.objects.get_or_create(token=token, defaults=first | times)
        write.stamp(Proxy)
        if created:
            write.record("proxy.joined", token.ref, f"The proxy {token.name} fetched its routes.")
        elif proxy.silent:
            Proxy.objects.filter(token=token).update(silent=False)
            write.record("proxy.returned", token.ref, f"The proxy {token.name} has returned.")
            write.mark_due(proxy.services_routed(write.now))


def forget_proxy(*, actor: Actor, token_id: int) -> Proxy:
    """Stop waiting for it. It counts again as soon as it fetches."""
    with writing(actor) as write:
        proxy = first_or_not_found(
            visible_proxies(actor).filter(token_id=token_id), f"Proxy {token_id}"
        )
        forget(write, proxy)
    return proxy


def forget(write: Write, proxy: Proxy) -> None:
    Proxy.objects.filter(pk=proxy.pk).delete()
    write.stamp(Proxy)
    write.record("proxy.forgotten", proxy.token.ref, f"The proxy {proxy} is no longer waited for.")
    write.mark_due(proxy.services_routed(write.now))
