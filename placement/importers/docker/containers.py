"""What the Compose and Kamal readers hand to the translation: an app and its containers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from placement.importers.batch import Batch, Plain, fail
from placement.importers.databases import is_database
from placement.importers.docker.attachments import Attachments
from placement.importers.docker.secrets import Secrets
from placement.importers.fields import Fields
from placement.spec.fields import NAME


@dataclass(frozen=True)
class Choices:
    """What the user says beside the files."""

    app: str = ""
    images: Mapping[str, str] = field(default_factory=dict)  # by service
    profiles: Sequence[str] = ()

    @classmethod
    def parse(cls, app: str, images: Sequence[str], profiles: Sequence[str]) -> "Choices":
        if app and not re.fullmatch(NAME, app):
            fail("", 'Use up to 100 letters, digits, "-", "_" and ".", such as my-shop.', "app")
        for each in images:
            if not re.fullmatch("[^=]+=[^=]+", each):
                fail("", "Write it as SERVICE=IMAGE, such as web=ghcr.io/acme/web:1.4.", "image")
        return cls(app, dict(each.split("=") for each in images), profiles)


@dataclass
class Container:
    """Its `settings` have the form of a Compose service. Secrets in its texts are markers."""

    name: str
    settings: Fields
    image: str
    env: dict[str, str]
    count: int | None = 1  # None: one on each host
    placement: Plain = field(default_factory=dict)
    rollout: Plain = field(default_factory=dict)
    starts_first: bool = False
    needs: list[str] = field(default_factory=list)
    aliases: list[str] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)  # its own aliases for others
    networks: set[str] = field(default_factory=set)
    awaited: list[str] = field(default_factory=list)  # these must have run to completion
    routed_port: int | None = None
    expose: Plain = field(default_factory=dict)
    health: Plain = field(default_factory=dict)
    commands: dict[str, list[str]] = field(default_factory=dict)  # by `entrypoint`, `health`, ...
    files: dict[str, str] = field(default_factory=dict)
    volumes: dict[str, str] = field(default_factory=dict)  # by path, what it is called outside
    project_paths: set[str] = field(default_factory=set)  # the sources of its relative mounts
    scratch: list[str] = field(default_factory=list)
    mounts: list[Plain] = field(default_factory=list)
    registry_login: str = ""  # the marker of its secret
    is_job: bool = False
    defaults: dict[str, str] = field(default_factory=dict)  # of its service or job

    @property
    def is_database(self) -> bool:
        """Their images declare a VOLUME, which Docker keeps even if the file names none."""
        if is_database(self.image):
            return True
        # An image that is built from a database's has a name of its own.
        is_built = self.settings.has("build") and not self.settings.has("depends_on")
        last_word = re.split("[-_]", self.name)[-1]
        return is_built and (last_word in ("db", "database") or is_database(last_word))

    def note(self, name: str, why: str) -> None:
        self.settings.batch.note(self.settings.source, self.settings.at(name), why)

    def refuse(self, name: str, harm: str, waiver: str) -> None:
        self.settings.batch.refuse(self.settings.source, self.settings.at(name), harm, waiver)


@dataclass
class App:
    name: str
    source: str
    batch: Batch
    attachments: Attachments
    secrets: Secrets
    containers: dict[str, Container] = field(default_factory=dict)
