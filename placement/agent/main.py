"""The agent's commands: running, `install` and `stop`."""

from __future__ import annotations

import argparse
import asyncio.sslproto
import contextlib
import logging
import os
import signal
import sys
from dataclasses import replace

from .arguments import parse_arguments
from .control.identity import Identity, Options, load_or_join, try_to_save
from .control.session import ServerSession
from .control.uploads import Uploads
from .install import install
from .patching.features import patching_features, record_choice
from .patching.patcher import Patcher
from .runtimes.artifacts import Artifacts
from .runtimes.workspace import HostContext
from .supervision.machine import LocalMachine
from .supervision.meter import Meter
from .supervision.shutdown import stop_all, stop_in_order
from .system import addresses, cgroups, linux, marks
from .system.folder import Folder
from .system.log_pipes import writer
from .tasks import background
from .values import Attempt, Fatal, Json
from .version import about_agent

log = logging.getLogger("berth.agent")


def main(argv: list[str]) -> int:
    arguments = parse_arguments(argv)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    try:
        _prepare_process(signal_is_success=arguments.command == "run")
        if getattr(arguments, "join", None):
            linux.hide_argument(arguments.join)
        command = {"run": _run, "install": _install, "stop": _stop}[arguments.command]
        asyncio.run(command(Folder(arguments.data), arguments))
    except (Fatal, OSError) as error:
        print(f"berth agent: {error}", file=sys.stderr)
        return 1
    return 0


def _prepare_process(signal_is_success: bool) -> None:
    try:
        if sys.platform != "linux":
            raise OSError(f"this is {sys.platform}")
        os.close(linux.pidfd_open(os.getpid()))
    except OSError as error:
        raise Fatal(f"The agent needs Linux 5.3 or later, with pidfd_open: {error}") from None
    if not marks.can_mark():
        raise Fatal("The agent needs no hard limit on file locks: see `ulimit -Hx`.")
    # The agent must survive a crash at any moment anyway, so it exits without cleaning up.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: os._exit(0 if signal_is_success else 128 + number))
    os.umask(0o022)
    linux.raise_file_limit(65_536)
    linux.share_one_heap()
    # Each TLS connection holds a buffer of this size, by default 256 KiB. A record has at most 16.
    asyncio.sslproto.SSLProtocol.max_size = 2**15
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass  # a closed standard stream would be taken by the next file
    os.close(descriptor)
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if descriptor > 2:
            with contextlib.suppress(OSError):
                os.set_inheritable(descriptor, False)


def _options(arguments: argparse.Namespace) -> Options:
    return Options(
        server=arguments.server,
        join=arguments.join,
        name=arguments.name,
        address=arguments.address,
        labels=dict(arguments.label),
        insecure=arguments.insecure,
        ca_file=arguments.ca_file,
    )


def _host_context(folder: Folder, identity: Identity) -> HostContext:
    tls = {"insecure": identity.insecure, "ca_file": identity.ca_file}
    uploads = Uploads(identity.server, identity.credential, folder.seat())
    artifacts = Artifacts(folder.artifacts, tls, uploads)
    return HostContext(folder, artifacts, identity.name, identity.address, [])


def _about(folder: Folder, identity: Identity) -> Json:
    about = about_agent()
    return {
        **about,
        "features": about["features"] + patching_features(folder),
        "machine": identity.machine,
    }


async def _run(folder: Folder, arguments: argparse.Namespace) -> None:
    folder.lock()
    record_choice(folder, arguments.host_commands)
    identity = await load_or_join(folder, _options(arguments))
    writer.pid_file = folder.path / "log-writer.pid"
    cgroups.remove_abandoned()
    context, capacity = _host_context(folder, identity), linux.capacity()
    context.probe_targets = addresses.probe_targets(context.address)

    def facts(local_address: str) -> Json:
        if not identity.address_was_given and local_address != context.address:
            identity.address = context.address = local_address
            context.probe_targets = addresses.probe_targets(local_address)
            machine.note_addresses()  # for the very report that has the new address
            try_to_save(folder, identity)
        return {"address": context.address, "capacity": capacity, **about}

    machine = LocalMachine(context)
    meter = Meter(machine.supervisors)
    session = ServerSession(
        identity.server(),
        machine,
        server_id=identity.server_id,
        credential=identity.credential,
        seat=folder.seat(),
        facts=facts,
        usage=meter.samples,
        stream_handlers=machine.stream_handlers,
    )
    if identity.has_moved(folder):
        await session.wait_for_seat()
    identity.accept_machine(folder)
    try_to_save(folder, identity)
    # Read back from the disk, since a `machine` that could not be saved would change at a reboot.
    about = _about(folder, Identity.load(folder))
    patcher = Patcher(folder, identity.name, session)
    session.host.begin_patch = patcher.pass_trial if arguments.trial else patcher.begin
    machine.attach(session.host)
    background(meter.keep_measuring())
    log.info("Running as %s, with its data in %s", identity.name, folder.path)
    await session.run()
    await stop_all(context, 0)  # only release commands and tasks are left
    folder.identity.unlink()
    folder.empty_trash()
    log.info("This host was deleted, and its instances have stopped. It may join again.")


async def _install(folder: Folder, arguments: argparse.Namespace) -> None:
    choices = {"start": not arguments.no_start, "host_commands": arguments.host_commands}
    await install(folder, _options(arguments), arguments.unit_dir, **choices)


async def _stop(folder: Folder, arguments: argparse.Namespace) -> None:
    if not folder.starts.is_dir():
        log.info("No agent has run in %s", folder.path)
        return
    folder.lock()
    identity = Identity.load(folder)
    context = _host_context(folder, identity)

    async def unlist(starts: list[Attempt]) -> None:
        session = ServerSession(
            identity.server(),
            LocalMachine(context),
            server_id=identity.server_id,
            credential=identity.credential,
            seat=folder.seat(),
            facts=lambda _: _about(folder, identity),
        )
        for start in starts:
            session.host.starts.setdefault(start.instance, []).append(replace(start, stopping=True))
        await session.report_once()

    # A copy of a host's folder must not speak for the host.
    if arguments.unlist and identity.server_id and not identity.has_moved(folder):
        problems = await stop_in_order(context, arguments.timeout, unlist)
    else:
        problems = await stop_all(context, arguments.timeout)
    if problems:
        raise Fatal("Not everything stopped.\n" + "\n".join(problems))
