"""Faster JSON for the answers that grow with the number of instances.

These are for stored values only: they refuse half a character, which a request may hold.
"""

from typing import Any

import orjson
from pydantic_core import to_json
from rest_framework.renderers import JSONRenderer


class QuickJson(JSONRenderer):
    """For answers of plain text and small numbers. orjson refuses integers beyond 64 bits."""

    def render(self, data: Any, *_: Any, **__: Any) -> bytes:
        return orjson.dumps(data)


class JsonWithAmounts(JSONRenderer):
    """A little slower, for answers with amounts of cpu, which may exceed 64 bits."""

    def render(self, data: Any, *_: Any, **__: Any) -> bytes:
        return to_json(data)
