"""What all stored documents share, and the rows that let caches follow them."""

import hashlib
import json
import uuid
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar, Self

from django.db import models

from placement.spec.documents import KINDS
from placement.spec.fields import Ref


class Installation(models.Model):
    """The one row that every writer locks, so that versions rise in the order of commits."""

    identity = models.UUIDField(default=uuid.uuid4)
    key_digest = models.CharField(max_length=64, blank=True)
    version = models.BigIntegerField(default=0)
    changed = models.JSONField(default=dict)  # for each model, the version of its last change
    pruned = models.BigIntegerField(default=0)  # tombstones up to this version are gone
    # Silence and deadlines count only while a web process is there to hear the agents.
    listening_since = models.FloatField(default=0)
    listening_at = models.FloatField(default=0)
    clock_steps = models.PositiveIntegerField(default=0)  # how often the database's clock jumped
    scheduled_at = models.FloatField(default=0)  # a worker's last sign of life
    # For each recent process, the version of its last commit. See `store.lost_commits`.
    writers = models.JSONField(default=dict)
    # From a backup, or by a failover that lost commits: scheduling is held.
    restored = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.identity.hex

    @classmethod
    def holds_scheduling(cls) -> bool:
        return cls.objects.filter(restored=True).exists()


class Tombstone(models.Model):
    """Tells caches that a document, or some instances of a service, are gone."""

    version = models.BigIntegerField(db_index=True)
    kind = models.CharField(max_length=20)
    project = models.CharField(max_length=100, blank=True)
    name = models.CharField(max_length=250)
    instances = models.JSONField(default=list)
    at = models.FloatField()

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


Ids = Mapping[Ref, int]


class Stored(models.Model):
    """A document as a row. Each of its fields is the column or relation of the same name."""

    name = models.CharField(max_length=100, unique=True)
    version = models.BigIntegerField(default=0, db_index=True, editable=False)

    objects: ClassVar[models.Manager[Self]] = models.Manager()
    related: ClassVar[tuple[str, ...]] = ()  # what to join to build the document

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name

    @classmethod
    def rows(cls) -> models.QuerySet[Self]:
        """Those that users see, ready to give their documents without further queries."""
        return cls.objects.select_related(*cls.related) if cls.related else cls.objects.all()

    @classmethod
    def named(cls, ref: Ref) -> models.QuerySet[Self]:
        """The one row of that name, if any, whoever is asking. `Actor.find` checks access too."""
        project = {"project__name": ref.project} if ref.project else {}
        return cls.rows().filter(name=ref.name, **project)

    @classmethod
    @cache
    def document_fields(cls) -> "list[models.Field[Any, Any]]":
        names = KINDS[cls.__name__].model_fields
        return [field for field in cls._meta.fields if field.name in names]

    @classmethod
    def columns_for(cls, document: Any, plain: dict[str, Any], ids: Ids) -> dict[str, Any]:
        """The columns that hold a document. `ids` has the rows that it refers to."""
        # Nested values come from its `plain` form, and so stay short.
        plain = plain | document.model_dump(mode="json", exclude=set(plain))
        columns = {}
        for field in cls.document_fields():
            value = plain.get(field.name)
            if value is None:
                value = None if field.null else field.get_default()
            elif field.is_relation:
                value = ids[Ref(field.related_model.__name__, "", value)]  # type: ignore[union-attr]
            columns[field.attname] = value
        return columns

    def values(self) -> dict[str, Any]:
        """The document's fields, not yet validated."""
        values = {}
        for field in self.document_fields():
            value = getattr(self, field.name)
            if value != "" or isinstance(field, models.JSONField):
                values[field.name] = value.name if field.is_relation and value else value
        return values

    def document(self) -> Any:
        return KINDS[type(self).__name__].model_validate(self.values())

    @property
    def ref(self) -> Ref:
        project = getattr(self, "project", None)
        return Ref(type(self).__name__, project.name if project else "", self.name)

    @property
    def etag(self) -> str:
        """Changes when the document does, and not when the scheduler works on it."""
        text = json.dumps(self.document().plain(), sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:20]


def choices(literal: Any) -> list[tuple[str, str]]:
    return [(value, value) for value in literal.__args__]
