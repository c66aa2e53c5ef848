"""Encrypts all that is stored with another key.

It searches every column that can hold text, so no list of encrypted columns can go out of date.
"""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.db import models
from django.db.models.functions import Cast

from placement.models.secrets import ENCRYPTED_PREFIX, reencrypt
from placement.store import bulk

TEXTUAL = (models.CharField, models.TextField, models.JSONField)


def reencrypt_everything(new_key: str) -> int:
    """Call it in a transaction that holds the write lock. Gives how many values it changed."""
    changed = 0
    for model, column in _textual_columns():
        rows = model._base_manager.alias(as_text=Cast(column, models.TextField()))
        found = rows.filter(as_text__contains=ENCRYPTED_PREFIX).values_list("pk", flat=True)
        for chunk in bulk.chunks(list(found), 100):  # a value may be large
            for pk, value in rows.filter(pk__in=chunk).values_list("pk", column):
                if (replacement := _reencrypted(value, new_key)) != value:
                    rows.filter(pk=pk).update(**{column: replacement})
                    changed += 1
    return changed


def _textual_columns() -> Iterator[tuple[type[models.Model], str]]:
    for model in apps.get_models():
        yield from ((model, each.name) for each in model._meta.fields if isinstance(each, TEXTUAL))


def _reencrypted(value: Any, new_key: str) -> Any:
    if isinstance(value, dict):
        return {name: _reencrypted(each, new_key) for name, each in value.items()}
    if isinstance(value, list):
        return [_reencrypted(each, new_key) for each in value]
    return reencrypt(value, new_key) if isinstance(value, str) else value
