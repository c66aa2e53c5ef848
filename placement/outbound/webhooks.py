"""Delivers events to webhooks: in order, at least once, and again after a failure."""

import hmac
import json
import re
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple

import httpx
from django.db import IntegrityError, transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils.http import parse_http_date_safe

from placement import clock
from placement.access.actors import Actor
from placement.models import Event, Role, Webhook
from placement.outbound import outbound_http
from placement.outbound.payloads import payload
from placement.spec import outbound as spec

LEASE = 60.0  # for which one worker has a webhook to itself
LONGEST_WAIT = 300.0
# An answer such as 400 may be about one event, which must not hold up the rest for ever.
REJECTIONS, MOST_REJECTIONS = (400, 413, 422), 8
LONGEST_RETRY_AFTER = 3_600.0
KEPT_DELIVERIES = 50


class Answer(NamedTuple):
    error: str = ""
    rejected: bool = False  # the receiver refuses this very event
    retry_after: float = 0


def due() -> QuerySet[Webhook]:
    undelivered = Event.objects.filter(id__gt=OuterRef("delivered"))
    return Webhook.objects.filter(Exists(undelivered), due_at__lte=clock.now())


def deliver_due(webhook_id: int) -> None:
    if webhook := due().filter(id=webhook_id).first():
        claim = Webhook.objects.filter(
            id=webhook.id, due_at=webhook.due_at, delivered=webhook.delivered
        )
        if claim.update(due_at=clock.now() + LEASE):
            _deliver(webhook)


def _deliver(webhook: Webhook) -> None:
    row, document = Webhook.objects.filter(id=webhook.id), webhook.document()
    give_up, attempts, last = clock.now() + LEASE / 2, webhook.attempts, webhook.delivered
    for event in Event.objects.filter(id__gt=last).order_by("id")[:5_000]:
        if _wants(document, event):
            error, rejected, retry_after = _send(webhook, document, event)
            if error and not (rejected and attempts >= MOST_REJECTIONS):
                wait = max(min(2.0 ** min(attempts, 10), LONGEST_WAIT), retry_after)
                row.update(
                    delivered=last, attempts=attempts + 1, due_at=clock.now() + wait, error=error
                )
                return
            attempts = 0
            row.update(
                delivered=event.id,
                attempts=0,
                error=error and f"Gave up on event {event.id}. {error}",
            )
        last = event.id
        if clock.now() > give_up:
            break
    row.update(delivered=last, due_at=0)


def _wants(webhook: spec.Webhook, event: Event) -> bool:
    elsewhere = webhook.projects and event.project and event.project not in webhook.projects
    return not elsewhere and any(fnmatchcase(event.type, glob) for glob in webhook.events)


def send_test(*, actor: Actor, webhook: Webhook) -> str:
    """Call it once, outside the order of events. Returns what went wrong, if anything."""
    actor.require(Role.ADMIN)
    message = f"{actor.name} sent this to test the webhook {webhook.name}."
    about = {"kind": "Webhook", "name": webhook.name, "actor": actor.name, "at": clock.moment()}
    event = Event(id=0, type="webhook.test", message=message, **about)
    error = _send(webhook, webhook.document(), event).error
    if not error:  # it works again, so the events that are waiting need wait no longer
        failing = Webhook.objects.filter(id=webhook.id).exclude(error="")
        failing.filter(attempts=0).update(error="")
        failing.filter(due_at=webhook.due_at).update(due_at=0)
    return error


def _send(row: Webhook, webhook: spec.Webhook, event: Event) -> Answer:
    answer = _call(webhook, event)
    with suppress(IntegrityError), transaction.atomic():  # it may have been deleted meanwhile
        row.deliveries.create(
            at=clock.moment(), type=event.type, message=event.message[:300], error=answer.error
        )
        old = row.deliveries.order_by("-id").values("id")[KEPT_DELIVERIES:]
        row.deliveries.filter(id__in=old).delete()
    return answer


def _call(webhook: spec.Webhook, event: Event) -> Answer:
    body, stamp = json.dumps(payload(webhook.format, event)), str(int(clock.now()))
    headers = {
        "Content-Type": "application/json",
        "Berth-Event": str(event.id),
        "Berth-Timestamp": stamp,
    }
    if webhook.secret:
        signature = hmac.digest(webhook.secret.encode(), f"{stamp}.{body}".encode(), "sha256")
        headers["Berth-Signature"] = f"sha256={signature.hex()}"
    try:
        status, _, answered = outbound_http.call_with_headers(
            "POST", webhook.url or "", content=body, headers=headers
        )
    except outbound_http.CallFailed as error:
        return Answer(str(error))
    if httpx.codes.is_success(status):
        return Answer()
    wait = _retry_after(answered.get("Retry-After", ""))
    return Answer(f"It answered {status}.", status in REJECTIONS, wait)


def _retry_after(header: str) -> float:
    """The header holds seconds or a date. Anything else asks for no wait."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header):
        return min(float(header), LONGEST_RETRY_AFTER)
    date = parse_http_date_safe(header)
    return min(date - clock.now(), LONGEST_RETRY_AFTER) if date else 0
