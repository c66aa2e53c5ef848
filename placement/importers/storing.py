"""One import on its way into the store: its documents, and what to tell the user about them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from placement.importers.batch import Batch, Plain
from placement.importers.comparing import Compared, Installation, compare
from placement.importers.files import Imported
from placement.importers.merging import Stored, merged
from placement.spec.batches import IN_PROJECTS, in_project, located_import
from placement.spec.errors import Invalid, Problem


class PendingImport:
    """`sources`, `notes` and `projects` describe the documents that were last made."""

    def __init__(
        self,
        imported: Imported,
        project: str | None,
        hosts: Mapping[str, str] | None = None,
        installation: Installation | None = None,
    ) -> None:
        """`hosts` has the address of each stored host."""
        self.imported, self.project, self.hosts = imported, project, hosts
        self.installation = installation or Installation()
        self.sources, self.notes = imported.sources, imported.notes
        self.projects: list[str] = []

    def documents(self, stored: Stored) -> list[Plain]:
        imported, stored = self.imported, cache(stored)
        self.sources = imported.sources
        translated = in_project(imported.documents, self.project)
        result = merged(translated, stored, self.hosts, imported.defaults)
        self.notes = self._notes(stored) + self._compare(translated, result, stored)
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
        return located_import(Invalid(*map(self._with_advice, error.problems)), self.sources)

    def _notes(self, stored: Stored) -> list[str]:
        def is_settled(note: str) -> bool:
            secrets = self.imported.secrets_to_create.get(note, ())
            refs = [("Secret", own or self.project or "default", name) for own, name in secrets]
            return bool(refs) and all(stored(*ref) for ref in refs)

        return [note for note in self.imported.notes if not is_settled(note)]

    def _compare(self, translated: list[Plain], result: list[Plain], stored: Stored) -> list[str]:
        """Gives further notes, and raises for what needs a waiver."""
        documents = []
        # The result also has the groups and projects that the files only mention.
        for source, given, new in zip(self.imported.sources, translated, result, strict=False):
            project = _project(new) if new["kind"] in IN_PROJECTS else ""
            old = stored(new["kind"], project, new["name"]) or {}
            documents.append(Compared(source, given, old, new))
        batch = Batch(self.imported.waive)
        compare(documents, self.installation, batch)
        if batch.problems:
            raise Invalid(*batch.problems)
        return batch.notes()

    def _with_advice(self, problem: Problem) -> Problem:
        """A refusal shows no notes, so it must say by itself which Secret the user is to create."""
        wanted = {name for each in self.imported.secrets_to_create.values() for _, name in each}
        if not (secret := problem.missing_secret) or secret.name not in wanted:
            return problem
        advice = "The files give no value for it, so create it first."
        if problem.field == "run.registry_login":
            advice += " It must hold user:password."
        return replace(problem, message=f"There is no {secret}. {advice}")


def _project(document: Plain) -> str:
    return document.get("project") or "default"
