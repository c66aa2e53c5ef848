"""The sections of each form. A field that no section names goes into a last one."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from dashboard.forms.composites import Group
from dashboard.forms.controls import Control


class Section(NamedTuple):
    title: str
    paths: str  # separated by spaces
    about: str = ""
    folded: bool = False  # shown closed while it is empty


class BoundSection(NamedTuple):
    section: Section
    controls: list[Control]

    @property
    def bare(self) -> bool:
        """Whether the section's title already names its one control."""
        return bool(self.section.title) and len(self.controls) == 1

    @property
    def open(self) -> bool:
        return any(each.value is not None or each.has_errors for each in self.controls)


IDENTITY = Section("", "name project")
LAYOUTS: dict[str, Sequence[Section]] = {
    "Service": (
        IDENTITY,
        Section(
            "What it runs",
            "run.command run.image run.port run.env",
            "With no command or image, Berth only chooses the hosts.",
        ),
        Section("How many", "count per_host"),
        Section("App", "app needs", "An app's services are released together.", folded=True),
        Section("Artifact", "run.artifact", folded=True),
        Section("Files", "run.files run.reload", "Written into the working folder.", folded=True),
        Section("Health check", "run.health run.liveness", folded=True),
        Section("Resources of each instance", "resources", folded=True),
        Section("Where it runs", "placement", folded=True),
        Section("How it is updated", "rollout", folded=True),
        Section("Priority", "priority", folded=True),
        Section("Scaling", "scaling", folded=True),
        Section("Routing", "expose", "A proxy sends requests to ready instances.", folded=True),
        Section(
            "More ports",
            "run.ports",
            "Instances get each as PORT_NAME. Only its own host can reach a loopback port.",
            folded=True,
        ),
        Section(
            "Container",
            "run.container_port run.registry_login run.entrypoint run.working_dir "
            "run.read_only run.volumes run.scratch run.mounts run.publish run.image_health",
            folded=True,
        ),
        Section("User and limits", "run.user run.limits", folded=True),
        Section("Release command", "run.release", "Runs once before each rollout.", folded=True),
        Section("Stopping", "run.stop run.ok_to_stop run.active", folded=True),
        Section("State and lost hosts", "stateful unmanaged when_lost", folded=True),
        Section("Hooks and root", "run.hooks run.root", folded=True),
    ),
    "Job": (
        IDENTITY,
        Section("A service's code", "from command env", "Runs in its last good revision."),
        Section("Or its own", "run.command run.image run.env"),
        Section("When", "schedule time_zone paused"),
        Section("Failure", "timeout retries"),
        Section("How many times", "count per_host", folded=True),
        Section("App", "app needs", folded=True),
        Section("Artifact", "run.artifact", folded=True),
        Section("Files", "run.files", "Written into the working folder.", folded=True),
        Section("Resources of each task", "resources priority", folded=True),
        Section("Where it runs", "placement", folded=True),
        Section(
            "Container",
            "run.registry_login run.entrypoint run.working_dir run.read_only "
            "run.scratch run.mounts",
            folded=True,
        ),
        Section("User and limits", "run.user run.root run.limits", folded=True),
        Section("Stopping", "run.stop", "At its timeout, or when it is cancelled.", folded=True),
    ),
    "PlacementPolicy": (
        IDENTITY,
        Section("Which hosts", "selector groups pattern hosts", "Each narrows the choice further."),
        Section("How instances are spread", "max_per_host spread prefer"),
        Section("Other services", "beside avoid", folded=True),
        Section("Taints and filters", "tolerations disabled_filters", folded=True),
        Section("Waves", "waves", folded=True),
    ),
    "RolloutPolicy": (
        IDENTITY,
        Section(
            "Availability budget",
            "max_surge max_unavailable batch_size min_in_service pause",
            "With none of the first four: 25% extra, and none unavailable.",
        ),
        Section("Steps", "steps watch"),
        Section("Health and failure", "min_ready deadline max_failures on_failure"),
    ),
    "Budget": (IDENTITY, Section("", "services max_unavailable per")),
    "Host": (
        Section("", "name address group state labels taints"),
        Section("Capacity", "capacity", folded=True),
        Section("Sharing between projects", "shared", folded=True),
        Section("Scores", "scores", "Published by monitoring, for preferences.", folded=True),
    ),
    "Freeze": (
        Section("", "name reason projects"),
        Section("Once", "start end"),
        Section("Or every week", "weekly", folded=True),
    ),
    "TokenRequest": (
        Section("", "name role project expires"),
        Section(
            "For a machine", "shared proxy", "Otherwise it is yours, and ends with your access."
        ),
        Section("For the role join", "group labels max_uses"),
    ),
}


def deploy(run: Mapping[str, object]) -> list[Section]:
    """What usually changes between two revisions of a service that runs this."""
    first = [f"run.{name}" for name in ("image", "artifact", "command") if run.get(name) or not run]
    sections = [Section("", " ".join([*first, "run.env"]))]
    if run.get("image") and not run.get("command"):
        sections.append(Section("Command", "run.command", "In place of the image's.", folded=True))
    elif not run.get("image") and "run.artifact" not in first:
        sections.append(Section("Artifact", "run.artifact", folded=True))
    return sections


def fill(root: Control, layout: Sequence[Section], *, rest: bool) -> list[BoundSection]:
    controls = dict(root.walk())
    named = {path for section in layout for path in section.paths.split()}
    sections = [
        BoundSection(
            section, [controls[path] for path in section.paths.split() if path in controls]
        )
        for section in layout
    ]
    if rest:
        sections.append(
            BoundSection(Section("More" if layout else "", ""), list(_rest(root, named)))
        )
    return [section for section in sections if section.controls]


def _rest(control: Control, named: set[str]) -> Iterator[Control]:
    expanded = not control.name or any(path.startswith(f"{control.name}.") for path in named)
    if expanded and isinstance(control, Group):
        for member in control.members:
            yield from _rest(member, named)
    elif control.name not in named:
        yield control
