"""The tree of commands, and the one place where an error becomes a message and a status."""

import click

from dashboard.cli import (
    app_releases,
    documents,
    exec_command,
    hosts,
    instances,
    jobs,
    kept_data,
    local,
    login,
    logs,
    promotion,
    proxies,
    questions,
    services,
    terminal,
    tokens,
    transfers,
    users,
)
from dashboard.cli.delegated import AGENT_HELP, SERVER_COMMANDS
from dashboard.cli.errors import Failure, Status
from dashboard.cli.session import connects
from placement.spec.errors import Invalid

INTERRUPTED = 130


@click.group(context_settings={"help_option_names": ["-h", "--help"], "terminal_width": 100})
@click.version_option(package_name="berth")
@connects
def berth() -> None:
    """Decides which hosts run each service, and rolls changes out to them safely."""


def _handed_over(name: str, summary: str) -> click.Command:
    """`main` starts these without click. They are here for the help and for completion."""

    def refuse() -> None:
        raise click.UsageError(f'Put the options after "{name}".')

    return click.Command(name, help=summary, callback=refuse)


for command in (
    *(documents.apply, documents.plan, documents.get, documents.delete),
    *(transfers.export, transfers.import_files),
    *(services.rollout, services.scale, services.rebalance),
    *(jobs.job, jobs.run),
    *(logs.logs, exec_command.exec_command),
    *(app_releases.release, promotion.promote),
    *(questions.why, questions.what_if, questions.capacity, questions.resilience),
    *(hosts.host, tokens.token, proxies.proxy, hosts.scheduling),
    *(login.login, login.logout, login.whoami, users.user),
    *(instances.instance, kept_data.data),
    *(local.simulate, local.schema, local.completion),
    *(_handed_over(*each) for each in (SERVER_COMMANDS | {"agent": AGENT_HELP}).items()),
):
    berth.add_command(command)


def run(words: list[str]) -> int:
    try:
        return berth.main(words, "berth", standalone_mode=False) or Status.DONE
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort:
        return INTERRUPTED
    except Invalid as error:
        terminal.note(error, "red")
        return Status.INVALID
    except Failure as error:
        terminal.note(error, "red" if error.status < Status.NEEDS_YES else "yellow")
        return error.status
