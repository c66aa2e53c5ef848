"""Freezes, and the outside servers that Berth may call."""

from typing import Any

from django.db import models

from placement.models.base import Ids, Stored
from placement.models.secrets import decrypt, encrypt


class Freeze(Stored):
    projects = models.JSONField(default=list, blank=True)
    start = models.DateTimeField(null=True, blank=True)
    end = models.DateTimeField(null=True, blank=True)
    weekly = models.JSONField(null=True, blank=True)
    reason = models.CharField(max_length=1024, blank=True)

    @classmethod
    def documents(cls) -> list[Any]:
        return [row.document() for row in cls.rows()]


class Origin(Stored):
    url = models.TextField()


class Webhook(Stored):
    url = models.TextField(blank=True)  # encrypted, like the secret: Slack's holds a token
    secret = models.TextField(blank=True)
    format = models.CharField(max_length=10, default="json")
    events = models.JSONField(default=list, blank=True)
    projects = models.JSONField(default=list, blank=True)

    # Events are delivered in order, so the last one delivered is all that must be remembered.
    delivered = models.BigIntegerField(default=0, editable=False)
    attempts = models.PositiveIntegerField(default=0, editable=False)
    due_at = models.FloatField(default=0, editable=False)
    error = models.TextField(blank=True, editable=False)

    HIDDEN = ("url", "secret")

    @classmethod
    def columns_for(cls, document: Any, plain: dict[str, Any], ids: Ids) -> dict[str, Any]:
        hidden = {name: encrypt(getattr(document, name)) for name in document.given(*cls.HIDDEN)}
        return super().columns_for(document, plain, ids) | hidden

    def values(self) -> dict[str, Any]:
        values = super().values()
        return values | {name: decrypt(values[name]) for name in self.HIDDEN if name in values}

    @property
    def etag(self) -> str:
        return str(self.version)


class Delivery(models.Model):
    """One call of a webhook. Only the last few of each are kept."""

    webhook = models.ForeignKey(Webhook, models.CASCADE, "deliveries")
    at = models.DateTimeField()
    type = models.CharField(max_length=40)  # of the event
    message = models.TextField()
    error = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.error or "Delivered."


class Acknowledgement(models.Model):
    """Someone has seen an item that needs attention, so the overview sets it aside."""

    item = models.CharField(max_length=64, unique=True)  # a digest of what identifies it
    author = models.CharField(max_length=200)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"acknowledged by {self.author}"
