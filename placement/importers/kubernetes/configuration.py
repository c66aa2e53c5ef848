"""The ConfigMaps and Secrets of one namespace, which containers take variables and files from."""

import base64

from placement.importers.batch import Plain, given
from placement.importers.fields import Fields
from placement.importers.kubernetes.objects import name_of, project_of

Setting = str | Plain  # text, or {"secret": NAME}

# Secrets of other types serve the cluster itself, such as its logins to registries.
APPLICATION_SECRETS = ("Opaque", "kubernetes.io/basic-auth", "kubernetes.io/ssh-auth")


def _secret_reference(name: str, key: str) -> Plain:
    """A Berth secret holds one value, so each key of a Kubernetes Secret is one."""
    return {"secret": f"{name}.{key}"}


def refuse_missing(holder: Fields, field: str, kind: str, name: str) -> None:
    """For a ConfigMap or a Secret that a container uses and the files lack."""
    harm = (
        f"The {kind} {name[:100]} is not among the files, so its values would be missing. "
        f"Add its file, or the output of `kubectl get {kind.lower()} {name[:100]} -o yaml`."
    )
    holder.refuse(field, harm, f"missing{kind}")


class Configuration:
    def __init__(
        self, project: str | None, config_maps: list[Fields], secrets: list[Fields]
    ) -> None:
        self.project = project
        self.objects = {(item.text("kind"), name_of(item)): item for item in config_maps + secrets}
        self.used: dict[tuple[str | None, str], dict[str, Setting]] = {}

    def entries(self, kind: str, name: str) -> dict[str, Setting] | None:
        """What a ConfigMap or a Secret holds, or None if it is not among the files."""
        item = self.objects.get((kind, name))
        if item is not None and (kind, name) not in self.used:
            self.used[kind, name] = _add_secrets(item) if kind == "Secret" else _data(item)
        return self.used.get((kind, name))

    def secret_to_create(self, holder: Fields, name: str, key: str) -> Plain:
        """For a key of a Secret that the files lack."""
        reference = _secret_reference(name, key)
        why = f'Needs a Secret named "{reference["secret"][:100]}" in the project.'
        holder.batch.note_secret(
            holder.source, holder.path, why, (self.project, reference["secret"])
        )
        return reference

    def finish(self) -> None:
        """Deal with those that no container uses."""
        for (kind, name), item in self.objects.items():
            if (kind, name) in self.used:
                continue
            if kind == "Secret" and (item.text("type") or "Opaque") in APPLICATION_SECRETS:
                _add_secrets(item)
            else:
                why = "Not imported: no container among the files uses it."
                item.batch.note(item.source, kind or "", why)


def _data(config_map: Fields) -> dict[str, Setting]:
    if config_map.has("binaryData"):
        config_map.refuse("binaryData", "Berth's files are text, so these would be missing.")
    return dict(config_map.pairs("data"))


def _add_secrets(secret: Fields) -> dict[str, Setting]:
    """No message quotes a value."""
    values, plain = {}, secret.pairs("stringData")
    for key, encoded in secret.pairs("data").items():
        if key in plain:
            continue
        try:
            values[key] = base64.b64decode("".join(encoded.split()), validate=True).decode()
        except UnicodeDecodeError:
            harm = "Berth's secrets are text, so this one would be missing."
            secret.part("data").refuse(key, harm, "binarySecret")
        except ValueError:
            message = "Is not base64. Plain text goes under stringData."
            secret.batch.reject(secret.source, message, f"data.{key[:100]}")
    references: dict[str, Setting] = {}
    for key, value in (values | plain).items():
        references[key] = reference = _secret_reference(name_of(secret), key)
        head = given(kind="Secret", name=reference["secret"], project=project_of(secret))
        secret.batch.add(head | {"value": value}, secret.source)
    return references
