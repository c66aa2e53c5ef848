"""JSON for the answers that grow with the number of instances."""

from typing import Any

from pydantic_core import to_json
from rest_framework.renderers import JSONRenderer


class QuickJson(JSONRenderer):
    """For answers of stored values. It refuses half a character, which a request may hold."""

    def render(self, data: Any, *_: Any, **__: Any) -> bytes:
        # Not orjson, which refuses integers beyond 64 bits, such as the largest amounts of cpu.
        return to_json(data)
