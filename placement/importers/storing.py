"""One import on its way into the store: its documents, and what to tell the user about them."""

from collections.abc import Mapping
from functools import cache

from placement.importers.batch import Plain
from placement.importers.files import Imported
from placement.importers.merging import Stored, merged
from placement.spec.batches import IN_PROJECTS, in_project, located_import
from placement.spec.errors import Invalid

COMMAND_STAYS = (
    "Gets another image and keeps its stored entrypoint and command, since the file gives neither."
)


class PendingImport:
    """`sources`, `notes` and `projects` describe the documents that were last made."""

    def __init__(
        self, imported: Imported, project: str | None, hosts: Mapping[str, str] | None = None
    ) -> None:
        """`hosts` has the address of each stored host."""
        self.imported, self.project, self.hosts = imported, project, hosts
        self.sources, self.notes = imported.sources, imported.notes
        self.projects: list[str] = []

    def documents(self, stored: Stored) -> list[Plain]:
        imported, stored = self.imported, cache(stored)
        self.sources = imported.sources
        translated = in_project(imported.documents, self.project)
        result = merged(translated, stored, self.hosts, imported.defaults)
        self.notes = self._notes(translated, stored)
        self.projects = sorted({_project(each) for each in result if each["kind"] in IN_PROJECTS})
        # Only an administrator may write a host, so one that is merely named must not be written.
        named = {
            index
            for index, defaults in enumerate(imported.defaults)
            if defaults and translated[index].keys() - defaults.keys() == {"kind", "name"}
            if result[index]["kind"] == "Host" and stored("Host", "", result[index]["name"])
        }
        self.sources = [each for index, each in enumerate(self.sources) if index not in named]
        return [each for index, each in enumerate(result) if index not in named]

    def located(self, error: Invalid) -> Invalid:
        return located_import(error, self.sources)

    def _notes(self, translated: list[Plain], stored: Stored) -> list[str]:
        def is_settled(note: str) -> bool:
            secrets = self.imported.secrets_to_create.get(note, ())
            refs = [("Secret", own or self.project or "default", name) for own, name in secrets]
            return bool(refs) and all(stored(*ref) for ref in refs)

        notes = [note for note in self.imported.notes if not is_settled(note)]
        for new, source in zip(translated, self.imported.sources, strict=True):
            if (run := new.get("run")) and not run.keys() & {"entrypoint", "command"}:
                old = (stored(new["kind"], _project(new), new["name"]) or {}).get("run", {})
                is_another = old.get("image") not in (None, run.get("image"))
                if is_another and "image" in run and old.keys() & {"entrypoint", "command"}:
                    notes.append(f"{source}: {COMMAND_STAYS}")
        return notes


def _project(document: Plain) -> str:
    return document.get("project") or "default"
