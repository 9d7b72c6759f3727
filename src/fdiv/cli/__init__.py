"""The command line: parse, call, print. Heavy imports wait until a command runs, so that help is instant."""

from typing import Any

import click

from fdiv import InputError, MissingExtra, __version__
from fdiv.cli.commands.changes import changes
from fdiv.cli.commands.cluster import cluster
from fdiv.cli.commands.compare import compare
from fdiv.cli.commands.demo import demo
from fdiv.cli.commands.logprobs import logprobs
from fdiv.cli.commands.matrix import matrix
from fdiv.cli.commands.monitor import monitor
from fdiv.cli.commands.profile import profile_command
from fdiv.cli.flags import FlagSpeller
from fdiv.cli.terminal import MOST_WIDTH
from fdiv.report import printable, spelling

# As a shell reports SIGINT: 128 + 2.
INTERRUPTED = 130


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, MissingExtra) as error:
            raise _BadInput(printable(str(error))) from None
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            raise click.exceptions.Exit(INTERRUPTED) from None
        except MemoryError:
            raise _BadInput("The machine ran out of memory. Use fewer rows or columns.") from None
        except EOFError as error:
            # click would take it for the end of a prompt, and exit with 1.
            raise RuntimeError(error) from error
        except OSError as error:
            message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            raise _BadInput(printable(message)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": MOST_WIDTH})
@click.version_option(__version__, prog_name="fdiv")
@click.pass_context
def main(context: click.Context) -> None:
    """How different are two distributions, and can you trust that number?"""
    command = main.commands[context.invoked_subcommand or ""]
    context.with_resource(spelling(FlagSpeller(command)))


for _command in (demo, compare, changes, profile_command, monitor, cluster, matrix, logprobs):
    main.add_command(_command)
