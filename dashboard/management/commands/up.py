from typing import Any

from django.core.management.base import CommandParser

from dashboard.management.base import ListeningCommand
from dashboard.server import demo, startup, watchdog
from dashboard.server.web import Web, greeting
from dashboard.server.worker import start_embedded_worker
from placement.scheduler.tasks import finish_outbound


class Command(ListeningCommand):
    help = "Run the dashboard, the API and the scheduler in one process."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--demo", action="store_true", help="add local hosts and samples")

    def handle(self, *args: Any, **options: Any) -> None:
        with startup.sole_server():
            web = Web(options)
            startup.prepare_database()
            password = startup.first_run()
            watchdog.start()
            start_embedded_worker()
            hosts = demo.Demo(web.url, options["tls_cert"]) if options["demo"] else None

            def ready() -> None:
                print(greeting(web.url, password), flush=True)
                if hosts:
                    hosts.start()
                    print(hosts.hint(), flush=True)

            try:
                web.serve_until_stopped(ready)
            finally:
                if hosts:
                    hosts.stop()
                finish_outbound()
