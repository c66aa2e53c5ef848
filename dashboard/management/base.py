"""What the server's commands share."""

import gc
import sys
from typing import Any

from django.core.management.base import BaseCommand, CommandParser
from django.db import OperationalError
from django.db.backends.signals import connection_created

from dashboard.server.warm_up import keep_the_heap_small
from placement.errors import Refused
from placement.spec.errors import Invalid
from placement.store.turns import give_way_at_queries


class ServerCommand(BaseCommand):
    requires_system_checks = ()
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath"),
        *("--traceback", "--no-color", "--force-color"),
    }

    def create_parser(self, prog_name: str, subcommand: str, **options: Any) -> CommandParser:
        # `berth` spells a command with a dash where its module has an underscore.
        name = subcommand.replace("_", "-") if prog_name == "berth" else subcommand
        return super().create_parser(prog_name, name, **options)

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--data", metavar="DIR", help="the data folder (default: .berth)")

    def execute(self, *args: Any, **options: Any) -> Any:
        # A thread queues for the interpreter after each query, by default for 5 ms.
        sys.setswitchinterval(0.0001)
        # Held requests and the cache are many long-lived objects, which each full collection walks.
        gc.freeze()
        # Every thread stands still during a collection, so the young generations are kept small.
        gc.set_threshold(20_000, 2, 500)
        connection_created.connect(give_way_at_queries)
        keep_the_heap_small()
        try:
            return super().execute(*args, **options)
        except (Refused, Invalid, OperationalError, OSError) as error:
            raise SystemExit(str(error)) from None


class ListeningCommand(ServerCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on")
        parser.add_argument("--port", type=int, default=8000, help="default: 8000")
        parser.add_argument("--tls-cert", metavar="FILE", help="serve HTTPS with this chain")
        parser.add_argument("--tls-key", metavar="FILE", help="its key, if in a file of its own")
