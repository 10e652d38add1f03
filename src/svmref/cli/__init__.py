"""The ``svmref`` command."""

from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from svmref.cli import crosscheck_command, oracle_commands
from svmref.cli.output import note
from svmref.errors import SVMError


class _Commands(TyperGroup):
    """Turns a refusal into one message and exit status 2. Status 1 is for a check that failed."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # the reader has left, and Typer ends quietly
            raise
        except (SVMError, OSError, MemoryError) as error:
            note(f"svmref: {str(error) or 'out of memory.'}")
            raise typer.Exit(2) from None


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("crosscheck")(crosscheck_command.run)
app.add_typer(oracle_commands.app)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"svmref {version('svmref')}")
        raise typer.Exit


@app.callback()
def _svmref(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Solve support vector machines exactly, and check answers."""


def main() -> None:
    """Run the command line."""
    app(prog_name="svmref")
