"""What a reader fills in because a file is silent, such as Compose's one replica.

A default applies only to what is new. It never replaces what is stored, which someone may have
edited since the first import.
"""

import re
from typing import Any

from placement.importers.batch import Defaults, Plain

DOCUMENT = ""  # the path of the document itself
BUDGET_FIELDS = ("max_surge", "max_unavailable", "batch_size", "min_in_service")
BUDGET: Defaults = {f"rollout.{name}": DOCUMENT for name in BUDGET_FIELDS}
# A file that asks for an instance on every host does not say that there may be no more.
ONE_PER_HOST: Defaults = {"per_host": "per_host"}
# Only the tag is a default, so a file that names another repository replaces the stored image.
IMAGE_TAG = "run.image"


def defaults_of(part: str, **is_default: object) -> dict[str, str]:
    """Those fields of one part for which the keyword is true."""
    return {f"{part}.{name}".lstrip("."): part for name, value in is_default.items() if value}


def without_defaults(new: Plain, old: Plain, defaults: Defaults) -> Plain:
    """What of a translated document is to be laid over the stored one."""
    needs_new_budget = _stops_first(new) and not _stops_first(old)
    for path, part in defaults.items():
        if path == IMAGE_TAG and _repository(new) != _repository(old):
            continue
        if _has(old, part) and not (needs_new_budget and path in BUDGET):
            new = _without_path(new, path)
    return new


def _repository(service: Plain) -> str:
    """That of registry:5000/web:1.4@sha256:ab is registry:5000/web."""
    image = (service.get("run") or {}).get("image") or ""
    return re.sub(r":[^:/]*$", "", image.partition("@")[0])


def _stops_first(service: Plain) -> bool:
    """With data or a fixed port, a new instance cannot start beside the one that it replaces."""
    run = service.get("run") or {}
    ports = [run, *run.get("ports", {}).values()]
    is_fixed = any(isinstance(p.get("port") if isinstance(p, dict) else p, int) for p in ports)
    return is_fixed or bool(service.get("stateful"))


def _has(document: Any, path: str) -> bool:
    for name in filter(None, path.split(".")):
        if not isinstance(document, dict) or name not in document:
            return False
        document = document[name]
    return True


def _without_path(document: Plain, path: str) -> Plain:
    """A mapping that this empties is left out too."""
    name, _, deeper = path.partition(".")
    if not _has(document, path):
        return document
    if deeper and (rest := _without_path(document[name], deeper)):
        return document | {name: rest}
    return {key: value for key, value in document.items() if key != name}
