"""The documents that a command is given: files, folders and standard input, with their edits."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from dashboard.cli.variables import unescaped, with_variables
from placement.spec import limits
from placement.spec.batches import in_project
from placement.spec.errors import Invalid, Problem, nearest

SUFFIXES = (".yaml", ".yml", ".json")
SETTING = re.compile(r"(?:(?P<name>[\w./-]+):)?(?P<path>[^=:]+)=(?P<value>.*)", re.DOTALL)
PATH_PART = re.compile(r"((?:\\.|[^.\[\]\\])+)|\[(\d{1,9})\]")


@dataclass
class Batch:
    documents: list[Any] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)  # where each one came from
    files: list[tuple[bytes, str, int]] = field(default_factory=list)  # text, name, first document

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Adds the file and line to each problem that is raised inside it."""
        try:
            yield
        except Invalid as error:
            raise self.located(error) from None

    def located(self, error: Invalid) -> Invalid:
        from placement.spec.locating import with_positions

        problems = list(error.located(self.sources).problems)
        for file in self.files:
            problems = with_positions(problems, *file)
        return Invalid(*problems)


def read_batch(
    paths: Sequence[str],
    *,
    settings: Sequence[str] = (),
    project: str | None = None,
    variables: Mapping[str, str] | None = None,
) -> Batch:
    """Without `variables`, as for a snapshot, `${var:NAME}` is plain text."""
    from placement.spec.reading import read_documents

    batch = Batch()
    folders: list[str] = []  # of each document's file
    for name, data in read_files(paths, SUFFIXES):
        found = read_documents(data, name)
        batch.files.append((data, name, len(batch.documents)))
        batch.documents += found
        folders += [os.path.dirname(name)] * len(found)
        batch.sources += [f"{name}, document {n}" for n in range(1, len(found) + 1)]
    # Walking a large batch is slow, so look at the text first. UTF-16 has a NUL in each letter.
    texts = (data.replace(b"\0", b"") for data, *_ in batch.files)
    if any(b"${var:" in text for text in texts):
        with batch.locating_errors():
            found = batch.documents
            batch.documents = (
                unescaped(found) if variables is None else with_variables(found, variables)
            )
    batch.documents = list(map(_with_path_from, folders, batch.documents))
    for setting in settings:
        _set(batch.documents, setting, project)
    with batch.locating_errors():
        batch.documents = in_project(batch.documents, project)
    return batch


def artifact_with_path(document: Any) -> dict[str, Any] | None:
    match document:
        case {"run": {"artifact": {"path": _} as artifact}}:
            return dict(artifact)
    return None


def _with_path_from(folder: str, document: Any) -> Any:
    """A path in a file starts at that file's folder. One in --set starts at the current folder."""
    path = (artifact_with_path(document) or {}).get("path")
    if not (path and isinstance(path, str)):
        return document
    return _with(document, ["run", "artifact", "path"], os.path.join(folder, path))


def read_files(paths: Sequence[str], suffixes: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content. A folder stands for all under it with these suffixes."""
    for path in dict.fromkeys(paths):
        if path == "-":
            yield "standard input", sys.stdin.buffer.read(limits.INPUT_BYTES + 1)
            continue
        try:
            for file in _under(Path(path), suffixes) if Path(path).is_dir() else [Path(path)]:
                with file.open("rb") as opened:
                    yield str(file), opened.read(limits.INPUT_BYTES + 1)
        except OSError as error:
            raise Invalid(Problem(f"{error.strerror}.", source=error.filename or path)) from None


def _under(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    """A folder that cannot be read is an error, or --prune would delete what it describes."""

    def fail(error: OSError) -> NoReturn:
        raise error

    files: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        files += (path for path in paths if path.suffix.lower() in suffixes)
    if not files:
        raise Invalid(Problem(f"Holds no {', '.join(suffixes)} file.", source=str(folder)))
    return sorted(files)


def _set(documents: list[Any], setting: str, project: str | None) -> None:
    if not (parts := SETTING.fullmatch(setting)):
        raise _refusal("", "Write it like run.image=app:2, or web:run.image=app:2.")
    path = [
        int(index) if index else re.sub(r"\\(.)", r"\1", key)
        for key, index in PATH_PART.findall(parts["path"])
    ]
    if not path:
        raise _refusal(parts["path"], "The document has no such place.")
    try:
        position = _target(documents, parts["name"], parts["path"], project)
        documents[position] = _with(documents[position], path, _value(parts["value"]))
    except LookupError:
        raise _refusal(parts["path"], "The document has no such place.") from None


def _target(documents: list[Any], name: str | None, path: str, project: str | None) -> int:
    """A service if the name allows it, since policies and secrets often share its name."""
    named = [
        (each.get("kind") in ("Service", "Job"), position, str(each.get("name")))
        for position, each in enumerate(documents)
        if isinstance(each, dict) and name in (None, *_names(each, project))
    ]
    found = [each for each in named if each[0]] or named
    if len(found) == 1:
        return found[0][1]
    if found:
        example = f"Service/{name}" if name else found[0][2]
        raise _refusal(path, f"Fits {len(found)} documents. Name one, as in {example}:{path}=...")
    known = [str(each.get("name")) for each in documents if isinstance(each, dict)]
    raise _refusal(path, f"No document is named {name}.{nearest(name or '', known)}")


def _names(document: dict[str, Any], project: str | None) -> tuple[str, ...]:
    name, project = document.get("name"), document.get("project") or project or "default"
    return f"{name}", f"{document.get('kind')}/{name}", f"{project}/{name}"


def _value(text: str) -> Any:
    from placement.spec.reading import read_values

    return read_values(text.encode(), "--set")[0] if text.startswith(("[", "{")) else text


def _with(whole: Any, path: Sequence[str | int], value: Any) -> Any:
    """A copy with one value changed. YAML's aliases share values, so none is changed in place."""
    if not path:
        return value
    step, rest = path[0], path[1:]
    if len(path) > limits.NESTING:
        raise LookupError
    if isinstance(whole, list) and str(step).isdecimal():
        items = list(whole)
        items[int(step)] = _with(items[int(step)], rest, value)
        return items
    if isinstance(step, int) or not isinstance(whole, dict | None):
        raise LookupError
    return (whole or {}) | {step: _with((whole or {}).get(step), rest, value)}


def _refusal(path: str, message: str) -> Invalid:
    return Invalid(Problem(message, source=f"--set {path}".strip()))
