"""Security contexts as a container's user. Each setting that Berth lacks has its own waiver."""

from placement.importers.batch import Plain, given
from placement.importers.capabilities import DROPPED, KEPT, capability_names
from placement.importers.fields import Fields

HIGHEST_ID = 65_535  # a project's containers have a range of 65,536 ids
SETTINGS = {
    "supplementalGroups": "The container would not be a member of these groups.",
    "sysctls": "These kernel parameters would not be set.",
}


class Security:
    """The contexts of a container and its pod. The container's setting overrides the pod's."""

    def __init__(self, pod: Fields, container: Fields) -> None:
        self.own, self.shared = container.part("securityContext"), pod.part("securityContext")
        self.shared.skip(*filter(self.own.has, self.own.values), "fsGroupChangePolicy")

    def as_run(self, *, has_host_mounts: bool) -> Plain:
        user, group = self._id("runAsUser"), self._id("runAsGroup")
        if user is None and group is not None:
            harm = "Berth sets a group only with a user, so it would have the image's group."
            self._holder("runAsGroup").refuse("runAsGroup", harm)
        # Only the host's own root may use every folder of the host, as root does in Kubernetes.
        is_host_root = user == 0 and has_host_mounts
        self._check_capabilities(self._is_non_root(user), is_host_root)
        self._check_escalation(is_host_root)
        self._check_file_group(has_host_mounts)
        self._refuse_the_rest()
        ids = ":".join(str(each) for each in (user, group) if each is not None)
        return given(
            user=None if user is None else ids,
            root=is_host_root or None,
            read_only=self.own.flag("readOnlyRootFilesystem"),
        )

    def _holder(self, name: str) -> Fields:
        return self.own if self.own.has(name) else self.shared

    def _id(self, name: str) -> int | None:
        context = self._holder(name)
        number = context.integer(name)
        if number is not None and number > HIGHEST_ID:
            harm = f"A container's ids end at {HIGHEST_ID:,}, so it would have the image's own."
            context.refuse(name, harm, "highId")
            return None
        return number

    def _is_non_root(self, user: int | None) -> bool:
        context = self._holder("runAsNonRoot")
        required = context.flag("runAsNonRoot")
        if required and user == 0:
            context.fail("runAsNonRoot", "Contradicts runAsUser: 0.")
        if required and user is None:
            why = (
                "It runs as the image's user. Berth does not check that this is not root: "
                "give runAsUser to be sure of that."
            )
            context.note("runAsNonRoot", why=why)
        return bool(user or required)

    def _check_capabilities(self, is_non_root: bool, is_host_root: bool) -> None:
        capabilities = self.own.part("capabilities")
        added, dropped = (capability_names(capabilities.texts(name)) for name in ("add", "drop"))
        if added - KEPT:
            harm = "The container would not have these capabilities."
            capabilities.refuse("add", harm, "capabilities.add")
        # A user other than root has no capabilities, and Berth lets it gain none.
        if not is_non_root and dropped - (set() if is_host_root else DROPPED):
            harm = "As root, the container would keep these capabilities."
            capabilities.refuse("drop", harm, "capabilities.drop")

    def _check_escalation(self, is_host_root: bool) -> None:
        """Berth forbids new privileges unless the container has `root: true`."""
        name = "allowPrivilegeEscalation"
        context = self._holder(name)
        allowed = context.flag(name)
        if allowed is False and is_host_root:
            harm = "As root, the container could gain further privileges."
            context.refuse(name, harm, "noNewPrivileges")
        elif allowed and not is_host_root:
            context.refuse(name, "Programs such as sudo would not work in it.")

    def _check_file_group(self, has_host_mounts: bool) -> None:
        context = self._holder("fsGroup")
        if has_host_mounts and context.has("fsGroup"):
            context.refuse("fsGroup", "It would not use the host's folders as one of this group.")
        else:
            why = "Not imported: the container's user can use its volumes and files without it."
            context.note("fsGroup", why=why)

    def _refuse_the_rest(self) -> None:
        if self._holder("privileged").flag("privileged"):
            harm = "The container would not have the host's devices and privileges."
            self._holder("privileged").refuse("privileged", harm)
        for name, harm in SETTINGS.items():
            if self._holder(name).has(name):
                self._holder(name).refuse(name, harm)
        context = self._holder("seccompProfile")
        profile = context.part("seccompProfile")
        if profile and profile.text("type") != "RuntimeDefault":
            harm = "The container would have the engine's default profile."
            context.refuse("seccompProfile", harm)
