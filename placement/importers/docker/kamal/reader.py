"""Kamal's deploy.yml as an app: its hosts, and a service for each role and accessory."""

import posixpath
import re

from placement.importers.batch import Batch, Plain, fail, given
from placement.importers.defaults import BUDGET, DOCUMENT, IMAGE_TAG
from placement.importers.docker import apps
from placement.importers.docker.attachments import Attachments, joined
from placement.importers.docker.commands import seconds
from placement.importers.docker.containers import App, Choices, Container
from placement.importers.docker.kamal.loading import deep_merged, read_configuration, read_variables
from placement.importers.docker.kamal.options import one_or_many, read_options
from placement.importers.docker.kamal.proxy import read_proxy, read_traefik
from placement.importers.docker.secrets import Secrets
from placement.importers.docker.volumes import add_file, long_form
from placement.importers.fields import Fields

DESTINATION = re.compile(r"deploy\.([\w-]+)\.ya?ml")
KEY = re.compile(r"^(service|image|servers|accessories|registry|proxy|env) *:", re.MULTILINE)
# These are about Kamal's own work: building, logging in to hosts, and its commands.
SKIPPED = (
    *("builder", "ssh", "sshkit", "aliases", "minimum_version", "run_directory", "hooks_output"),
    *("retain_containers", "allow_empty_roles", "output", "readiness_timeout"),
)
LOCAL_REGISTRY = "Hosts reach this registry only through Kamal's tunnel."

Hosts = dict[str, list[str]]  # each with its tags


def is_kamal(name: str, text: str) -> bool:
    keys = set(KEY.findall(text))
    if DESTINATION.fullmatch(posixpath.basename(name)):
        return bool(keys)
    return "service" in keys and bool(keys & {"image", "servers"})


def root_of(path: str) -> str:
    """The folder that Kamal is run in."""
    folder = posixpath.dirname(path)
    return posixpath.dirname(folder) if posixpath.basename(folder) == "config" else folder


def projects(paths: list[str]) -> list[list[str]]:
    """Each main file, with the file of a destination if there is one."""
    found: dict[str, list[str]] = {}
    for path in paths:
        is_destination = DESTINATION.fullmatch(posixpath.basename(path))
        main = joined(posixpath.dirname(path), "deploy.yml") if is_destination else path
        found.setdefault(main, [main]).extend([path] if is_destination else [])
        if len(found[main]) > 2:
            fail(path, "Import one destination at a time, each into a project of its own.")
    return list(found.values())


def translate(
    paths: list[str], attachments: Attachments, choices: Choices, batch: Batch
) -> set[str]:
    """Gives the names that an image may be chosen for."""
    named = DESTINATION.fullmatch(posixpath.basename(paths[-1]))
    destination = named[1] if named else ""
    dotenv = [".env", _for_destination(".env", destination)]
    variables = read_variables(root_of(paths[-1]), dotenv, attachments, batch)
    variables |= given(KAMAL_DESTINATION=destination or None)
    config = Fields(read_configuration(paths, attachments, variables, batch), paths[-1], batch)
    if config.flag("require_destination") and not destination:
        config.fail("require_destination", "Also give a file such as deploy.production.yml.")
    name = choices.app or "-".join(filter(None, [config.required("service"), destination]))
    app = App(name, paths[-1], batch, attachments, Secrets(name))
    _Reader(app, config, choices, destination).read()
    config.skip(*SKIPPED)
    config.note("asset_path", "error_pages_path", "logging", "hooks_path")
    apps.translate(app, on_one_host=False)
    config.finish()
    return {config.required("service"), *app.containers}


def _for_destination(path: str, destination: str) -> str:
    return f"{path}.{destination}" if destination else path


class _Reader:
    def __init__(self, app: App, config: Fields, choices: Choices, destination: str) -> None:
        self.app, self.config, self.choices, self.destination = app, config, choices, destination
        self.service, self.root = config.required("service"), root_of(app.source)
        path = config.text("secrets_path") or ".kamal/secrets"
        names = [".env", _for_destination(".env", destination)]
        names += [f"{path}-common", _for_destination(path, destination)]
        self.secrets = read_variables(self.root, names, app.attachments, app.batch)
        self.roles: dict[str, Hosts] = {}
        self.deploy_timeout = seconds(config, "deploy_timeout") or 0
        # Kamal 2 requires builder.arch, and has neither `traefik` nor a `healthcheck` at the top.
        builder = Fields(config.values.get("builder"), config.source, config.batch, "builder")
        self.is_version_1 = not (config.has("proxy") or builder.has("arch"))

    def read(self) -> None:
        config = self.config
        if not config.has("servers") and not config.has("accessories"):
            config.fail("servers", "Is required. If a destination has them, give its file too.")
        if isinstance(config.raw("servers"), list):
            config.values["servers"] = {"web": config.raw("servers")}
        servers, primary = config.part("servers"), config.text("primary_role") or "web"
        for name, role in servers.values.items():
            servers.values[name] = {"hosts": role} if isinstance(role, list) else role
            self.roles[name] = _tagged_hosts(servers.part(name))
        for name in sorted(self.roles, key=lambda name: name != primary):
            self._read_role(name, servers.part(name), primary)
        for name in config.part("accessories").values:
            self._read_accessory(name, config.part("accessories").part(name))
        config.skip("image", "registry", "env", "volumes", "labels", "proxy", "healthcheck")
        config.note("traefik", why="Not imported: set up a Traefik for Berth in its place.")
        why = "Kamal's hooks do not run. A service's `release` command can take the place of one."
        self.app.batch.note(config.source, "", why)

    def _read_role(self, name: str, role: Fields, primary: str) -> None:
        config, hosts = self.config, self.roles[name]
        if not hosts:
            role.skip()
            self.app.batch.note(role.source, role.path, "Left out: it has no hosts.")
            return
        env = self._environment(config.part("env")) | self._environment(role.part("env"))
        env |= self._tagged_environment(role, hosts)
        own_name = f"{self.service}-{name}"
        chosen = self.choices.images.get(own_name) or self.choices.images.get(self.service)
        container = self._container(own_name, role, chosen or self._latest(), env, list(hosts))
        if not chosen:
            container.defaults[IMAGE_TAG] = IMAGE_TAG
        container.registry_login = self._login(config.part("registry"), "registry")
        values = container.settings.values
        values["labels"] = config.pairs("labels") | values["labels"]
        values["volumes"] += [self._volume(each) for each in config.texts("volumes")]
        container.starts_first = True
        container.rollout = self._rollout()
        if config.part("boot").has("limit"):
            for path in BUDGET:
                del container.defaults[path]
        # Kamal starts the other roles once the primary one is healthy.
        if (first := f"{self.service}-{primary}") in self.app.containers and name != primary:
            container.needs.append(first)
        role.note("asset_path", "logging")
        is_routed = self._route(container, role, is_primary=name == primary)
        timeouts = [seconds(each, "stop_timeout") for each in (role, config)]
        timeouts += [seconds(config, "stop_wait_time"), seconds(config, "drain_timeout")]
        if timeout := next(filter(None, timeouts), None):
            values.setdefault("stop_grace_period", timeout)
        if (delay := seconds(config, "readiness_delay")) and not is_routed:
            container.rollout["min_ready"] = delay

    def _route(self, container: Container, role: Fields, *, is_primary: bool) -> bool:
        switch, shared = ("traefik", "healthcheck") if self.is_version_1 else ("proxy", "proxy")
        own = role.raw(switch)
        is_routed = isinstance(own, dict) or (is_primary if own is None else role.flag(switch))
        parts = [each.raw(shared) for each in (self.config, role)]
        base, more = (each if isinstance(each, dict) else {} for each in parts)
        if more.keys() & {"host", "hosts"}:
            base = {key: value for key, value in base.items() if key not in ("host", "hosts")}
        settings = Fields(deep_merged(base, more), role.source, role.batch, shared)
        if is_routed and parts[0] != "false":
            read = read_traefik if self.is_version_1 else read_proxy
            read(container, settings, self.deploy_timeout)
            settings.finish()
        elif more.get("cmd"):
            container.settings.values["healthcheck"] = {"test": more["cmd"]}
        return bool(container.routed_port)

    def _read_accessory(self, name: str, accessory: Fields) -> None:
        own_name = accessory.text("service") or f"{self.service}-{name}"
        registry = accessory.part("registry")
        image = "/".join(filter(None, [registry.text("server"), accessory.required("image")]))
        env, hosts = self._environment(accessory.part("env")), self._accessory_hosts(accessory)
        image = self.choices.images.get(own_name, image)
        container = self._container(own_name, accessory, image, env, hosts)
        shared = self.config.part("registry")
        is_local = image.startswith("localhost") and image.startswith(f"{shared.text('server')}/")
        if is_local and own_name not in self.choices.images:
            message = f"{LOCAL_REGISTRY} Name an image with --image {own_name[:100]}=IMAGE."
            self.app.batch.reject(accessory.source, message, accessory.at("image"))
        if registry:
            container.registry_login = self._login(registry, f"{name}_registry")
        elif image.startswith(f"{shared.text('server')}/"):
            container.registry_login = self._login(shared, "registry")
        values = container.settings.values
        values["volumes"] += [self._volume(each) for each in accessory.texts("volumes")]
        if port := accessory.text("port"):
            values["ports"] = [*values.get("ports", []), port if ":" in port else f"{port}:{port}"]
        for local, remote, options in _paths(accessory, "directories"):
            source = local if local.startswith("/") else f"{own_name}/{local}"
            values["volumes"].append(self._volume(f"{source}:{remote}:{options}"))
        for local, remote, _ in _paths(accessory, "files"):
            self._add_files(container, accessory, joined(self.root, local), remote)
        if accessory.text("network") == "host":
            values["network_mode"] = "host"
        if accessory.has("proxy"):
            read_proxy(container, accessory.part("proxy"), self.deploy_timeout)

    def _add_files(self, container: Container, accessory: Fields, path: str, target: str) -> None:
        holder = Fields({}, accessory.source, accessory.batch, accessory.at("files"))
        if path.endswith(".erb") and "<%" in (self.app.attachments.text(path) or ""):
            harm = f"Berth runs no ERB, so the container would lack {path[:200]}. Write it out."
            holder.refuse("", harm, "erbFile")
            return
        for name in self.app.attachments.under(path) or [path]:
            add_file(self.app, container, holder, name, target + name[len(path) :])

    def _accessory_hosts(self, accessory: Fields) -> list[str]:
        hosts, tags = one_or_many(accessory, "host", "hosts"), one_or_many(accessory, "tag", "tags")
        for role in one_or_many(accessory, "role", "roles"):
            if role not in self.roles:
                accessory.fail("roles", f'There is no role "{role[:100]}".')
            hosts += self.roles[role]
        for tagged in self.roles.values():
            hosts += [host for host, own in tagged.items() if set(own).intersection(tags)]
        return list(dict.fromkeys(hosts)) or accessory.fail("host", "Is required.")

    def _container(
        self, name: str, holder: Fields, image: str, env: dict[str, str], hosts: list[str]
    ) -> Container:
        values = read_options(holder.part("options")) | given(command=holder.text("cmd"))
        values["labels"] = holder.pairs("labels")
        values["volumes"] = [self._volume(each) for each in values.get("volumes", [])]
        settings = Fields(values, holder.source, holder.batch, holder.path)
        if name in self.app.containers:
            holder.fail("", f'Another role or accessory is named "{name[:100]}".')
        container = self.app.containers[name] = Container(name, settings, image, env)
        container.placement = {"hosts": [self._host(holder, each) for each in hosts]}
        container.count, container.networks = 1 if len(hosts) == 1 else None, {"kamal"}
        container.defaults |= {"count": DOCUMENT, **BUDGET}
        return container

    def _host(self, holder: Fields, written: str) -> str:
        """Kamal reaches a host as USER@ADDRESS:PORT, and knows no other name for it."""
        address = written.rpartition("@")[2]
        address = re.sub(r"^\[(.*)\](:[0-9]+)?$|^([^:]*):[0-9]+$", r"\1\3", address)
        name = address.replace(":", "-").strip("-")
        host = {"kind": "Host", "name": name, "address": address}
        self.app.batch.add(host, holder.source, defaults={"address": DOCUMENT})
        why = (
            "A stored host with this name or address is used as it is. "
            "Any other is named after its address, so start its agent with that as --name."
        )
        self.app.batch.note(holder.source, "servers", why)
        return name

    def _volume(self, entry: str) -> Plain:
        """A relative path is in the home of Kamal's user on the host, so it is kept like a name."""
        volume = long_form(entry, "")
        return volume if volume.get("source", "").startswith("/") else volume | {"type": "volume"}

    def _latest(self) -> str:
        config = self.config
        server = config.part("registry").text("server")
        advice = f"Name an image with --image {self.service[:100]}=IMAGE."
        if server and server.startswith("localhost"):
            self.app.batch.reject(config.source, f"{LOCAL_REGISTRY} {advice}", "registry.server")
        tag = "-".join(filter(None, ["latest", self.destination]))
        why = f"A new service runs the tag {tag}, which Kamal pushes with each build. {advice}"
        config.note("image", why=why)
        return f"{'/'.join(filter(None, [server, config.required('image')]))}:{tag}"

    def _login(self, registry: Fields, name: str) -> str:
        """The marker of a secret that holds user:password. A list names one of Kamal's secrets."""
        registry.skip("server")
        user, password = (
            self.secrets.get("".join(registry.texts(key)[:1]))
            if isinstance(registry.raw(key), list)
            else registry.text(key)
            for key in ("username", "password")
        )
        if not registry.has("password"):
            return ""
        if not (user and password):
            secret = f"{self.app.name}.{name}"
            why = f"The Secret {secret} must hold user:password."
            self.app.batch.note_secret(registry.source, registry.path, why, (None, secret))
        return self.app.secrets.marker(name, f"{user}:{password}" if user and password else None)

    def _environment(self, env: Fields) -> dict[str, str]:
        if not env.values.keys() & {"clear", "secret", "tags"}:
            return {name: env.text(name) or "" for name in env.values}
        env.skip("tags")
        values = env.pairs("clear")
        for entry in env.texts("secret"):
            name, _, alias = entry.partition(":")
            values[name] = self.app.secrets.marker(alias or name, self.secrets.get(alias or name))
        return values

    def _tagged_environment(self, role: Fields, hosts: Hosts) -> dict[str, str]:
        """The variables of tags, as far as all of the role's hosts have the same."""
        tags = Fields(self.config.part("env").raw("tags") or None, role.source, role.batch, "env")
        by_host = [
            {key: value for tag in own for key, value in self._environment(tags.part(tag)).items()}
            for own in hosts.values()
        ]
        common = {k: v for k, v in by_host[0].items() if all(e.get(k) == v for e in by_host)}
        if any(each != common for each in by_host):
            harm = "A service is the same on all hosts, so the variables of tags would be missing."
            role.batch.refuse(role.source, role.at("hosts"), harm, "envTags")
        return common

    def _rollout(self) -> Plain:
        boot = self.config.part("boot")
        boot.note("parallel_roles")
        return given(at_once=boot.text("limit") or "100%", pause=seconds(boot, "wait"))


def _tagged_hosts(role: Fields) -> Hosts:
    hosts: Hosts = {}
    for entry in role.items("hosts"):
        if isinstance(entry, dict):
            tagged = Fields(entry, role.source, role.batch, role.at("hosts"))
            hosts |= {host: one_or_many(tagged, host) for host in entry}
        else:
            hosts[role.as_text("hosts", entry)] = []
    return hosts


def _paths(accessory: Fields, name: str) -> list[tuple[str, str, str]]:
    """Each entry's local path, its path in the container, and its options."""
    found = []
    for entry in accessory.items(name):
        if isinstance(entry, dict):
            path = Fields(entry, accessory.source, accessory.batch, accessory.at(name))
            path.note("mode", "owner")
            found.append(
                (path.required("local"), path.required("remote"), path.text("options") or "")
            )
        else:
            local, _, rest = accessory.as_text(name, entry).partition(":")
            remote, _, options = rest.partition(":")
            found.append((local, remote or accessory.fail(name, "Write LOCAL:REMOTE."), options))
    return found
