"""Badges and links for the things that pages list."""

from django import template
from django.urls import reverse
from django.utils.html import format_html

from dashboard.display import badges, job_summaries
from placement.models import Event, Instance, Rollout
from placement.spec.fields import url_host
from placement.store.addresses import instance_address

register = template.Library()
register.filter("rollout_badge", badges.of_rollout)
register.filter("release_badge", badges.of_release)
register.filter("run_badge", lambda state: job_summaries.BADGES[state])
register.filter("instance_badge", badges.of_instance)

EVENT_TONES = {
    "good": ("succeeded", "recovered", "reachable", "joined", "promoted"),
    "warn": (
        "waiting",
        "paused",
        "reverting",
        "freeze_overridden",
        "troubled",
        "restored",
        "missed",
    ),
    "bad": ("failed", "rolled_back", "blocked", "unreachable"),
    "accent": ("started", "resumed"),
}


@register.filter
def badge(what: badges.Badge) -> str:
    return format_html('<span class="badge {}">{}</span>', what.tone, what.word)


@register.filter
def rollout_message(rollout: Rollout | None) -> str:
    if not rollout:
        return ""
    return "It waits for scheduling." if badges.waits_for_scheduling(rollout) else rollout.message


@register.filter
def revisions(rollout: Rollout) -> str:
    if rollout.from_revision is None:
        return f"r{rollout.revision}"
    replaced = ", ".join(f"r{each}" for each in rollout.replaces or [rollout.from_revision])
    return f"{replaced} → r{rollout.revision}"


@register.filter
def sorted_items(mapping: dict[str, int]) -> list[tuple[str, int]]:
    """In a template, `mapping.items` would give the value of a key that is named "items"."""
    return sorted(mapping.items())


@register.filter
def endpoint(instance: Instance) -> str:
    """Where a ready instance listens, or nothing."""
    host = instance.host
    reported = host.joined.address if host.joined else None
    address = instance_address(host.address, instance.former_address, reported)
    if not (instance.ready and instance.port and address):
        return ""
    return f"{url_host(address)}:{instance.port}"


@register.filter
def with_whole_port(address: str) -> str:
    """A long address may wrap, but never inside its port."""
    host, _, port = address.rpartition(":")
    return format_html('{}<i class="port">:{}</i>', host, port)


@register.filter
def event_tone(event: Event) -> str:
    outcome = event.type.partition(".")[2].removeprefix("rollout_").removeprefix("patch_")
    return next((tone for tone, outcomes in EVENT_TONES.items() if outcome in outcomes), "quiet")


@register.filter
def event_subject(event: Event) -> str:
    """The page of what it is about, or nothing."""
    if event.type.endswith(".deleted"):
        return ""
    if event.kind == "App":
        return reverse("release", args=[event.after["release"]])
    if event.kind == "Job":
        return reverse("job", args=[event.project, event.name])
    if event.kind == "HostRollout":
        return reverse("host-rollout", args=[event.name])
    if event.kind == "Service":
        return reverse("service", args=[event.project, event.name])
    return reverse("host", args=[event.name]) if event.kind == "Host" else ""


@register.filter
def has_diff(event: Event) -> bool:
    edited = event.type.endswith((".created", ".updated", ".deleted"))
    return edited and event.kind not in ("Secret", "Token", "User")
