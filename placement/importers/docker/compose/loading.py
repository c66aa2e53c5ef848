"""Compose files as one model: interpolated, in their long forms, extended and merged."""

import posixpath
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any, NamedTuple

from placement.importers.batch import Batch, Plain, fail
from placement.importers.credentials import is_secret
from placement.importers.docker.attachments import Attachments, joined
from placement.importers.docker.compose.forms import Tagged, long_forms, merged, untagged
from placement.importers.docker.secrets import Secrets
from placement.importers.docker.variables import Reference, interpolate, read_dotenv
from placement.importers.fields import Fields
from placement.spec import limits
from placement.spec.reading import read_values

# Berth can fill a secret into these. Anywhere else, a variable is replaced by its value.
MAY_HOLD_SECRETS = ("environment", "command", "entrypoint", "test", "content")
BOOLEANS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}

Path = tuple[str, ...]


class Unset(NamedTuple):
    source: str
    path: Path
    reference: Reference


def parsed(attachments: Attachments, path: str, named_by: str) -> list[Plain]:
    """The file's YAML documents. Each overrides those before it, as a further file would."""
    text = attachments.text(path)
    if text is None:
        fail(named_by, f"Needs {path[:200]}, which is not among the files.")

    def tagged(tag: str, value: Any) -> Tagged:
        if tag not in ("!reset", "!override"):
            fail(path, f'YAML reads {tag[:40]} as a tag. Put the text in "quotes".')
        return Tagged(tag, value)

    values = read_values(text.encode(), path, tagged, BOOLEANS)
    if not values or not all(isinstance(each, dict) for each in values):
        fail(path, "A Compose file is a mapping, with its `services`.")
    return list(map(_with_services_key, values))


def _with_services_key(model: Plain) -> Plain:
    """The first version of the format had only the services, at the top."""
    is_first_version = "services" not in model and all(
        isinstance(each, dict) and each.keys() & {"image", "build"} for each in model.values()
    )
    return {"services": model} if is_first_version else model


def dotenv_in(folder: str, attachments: Attachments, batch: Batch) -> dict[str, str]:
    path = joined(folder, ".env")
    text = attachments.text(path)
    if text is None and attachments.find(path):
        fail(path, f"Not {attachments.encoding.upper()} text. Save it as UTF-8.")
    return read_dotenv(text or "", path, batch, {})


@dataclass
class Loader:
    batch: Batch
    attachments: Attachments
    secrets: Secrets
    variables: dict[str, str]
    unset: list[Unset] = field(default_factory=list)
    loaded: dict[str, Plain] = field(default_factory=dict)

    def model(self, paths: list[str], named_by: str = "", depth: int = 0) -> Plain:
        """Each file overrides those before it."""
        if depth > limits.NESTING:
            fail(named_by, "The files include each other.", "include")
        model: Plain = {}
        for path in paths:
            own = dict(self._file(path, named_by))
            self.batch.count_values(len(self.attachments.text(path) or "") // 10 + 1000, path)
            for included in self._included(Fields(own, path, self.batch)):
                model = merged(model, self.model(included, path, depth + 1))
            services = own.get("services", {})
            own["services"] = {name: self._extended(path, name, 0) for name in services}
            own.pop("include", None)
            model = merged(model, own)
        return dict(untagged(model))

    def _included(self, file: Fields) -> list[list[str]]:
        folder, groups = posixpath.dirname(file.source), []
        for written in file.items("include"):
            long = written if isinstance(written, dict) else {"path": written}
            entry = Fields(long, file.source, self.batch, "include")
            is_list = isinstance(entry.raw("path"), list)
            paths = entry.texts("path") if is_list else [entry.required("path")]
            entry.finish()
            groups.append([joined(folder, path) for path in paths])
            if paths and (own := posixpath.dirname(groups[-1][0])) != folder:
                self.variables = dotenv_in(own, self.attachments, self.batch) | self.variables
        return groups

    def _file(self, path: str, named_by: str) -> Plain:
        if path not in self.loaded:
            documents = (
                long_forms(Fields(self._interpolated(each, path, ()), path, self.batch))
                for each in parsed(self.attachments, path, named_by)
            )
            self.loaded[path] = reduce(partial(self._overridden, path), documents)
        return self.loaded[path]

    def _overridden(self, path: str, base: Plain, override: Plain) -> Plain:
        self.batch.count_values(len(str(base)) // 10, path)
        return dict(merged(base, override))

    def _extended(self, path: str, name: str, depth: int) -> Any:
        service = self.loaded[path]["services"][name]
        if not isinstance(service, dict) or not service.get("extends"):
            return service
        extends = Fields(service["extends"], path, self.batch, f"services.{name[:100]}.extends")
        if depth > limits.NESTING:
            extends.fail("", "The services extend each other.")
        file, other = extends.text("file"), extends.required("service")
        home = joined(posixpath.dirname(path), file) if file else path
        if other not in self._file(home, path).get("services", {}):
            extends.fail("service", f'{home} has no service "{other[:100]}".')
        base = self._extended(home, other, depth + 1)
        self.batch.count_values(len(str(base)) // 10, path)
        return merged(base, {key: value for key, value in service.items() if key != "extends"})

    def _interpolated(self, value: Any, source: str, path: Path) -> Any:
        if isinstance(value, Tagged):
            return Tagged(value.tag, self._interpolated(value.value, source, path))
        if isinstance(value, list):
            return [self._interpolated(each, source, path) for each in value]
        if isinstance(value, dict):
            holds_names = len(path) == 1 or path[-1:] in (("environment",), ("labels",))
            return {
                key: self._interpolated(each, source, (*path, key))
                for key, each in value.items()
                if holds_names or not key.startswith("x-")
            }
        if not isinstance(value, str):
            return value
        try:
            return interpolate(value, self.variables, lambda each: self._text(each, source, path))
        except ValueError as error:
            fail(source, str(error), ".".join(path)[:200])

    def _text(self, reference: Reference, source: str, path: Path) -> str:
        name, value, _ = reference
        self.batch.count_values(1 + len(value or "") // 10, source)
        may_be_secret = set(path[2:4]).intersection(MAY_HOLD_SECRETS)
        if may_be_secret and "\0" not in (value or "") and is_secret(name, value):
            return self.secrets.marker(name, value, path[1])
        if value is None and name == "PWD" and path[2:3] != ("environment",):
            return "."
        if value is None:
            self.unset.append(Unset(source, path, reference))
        return value or ""
