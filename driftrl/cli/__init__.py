"""The `driftrl` command. Each command imports torch only when it runs, so that help is quick."""

from typing import Annotated

import typer

from driftrl import __version__
from driftrl.cli.collect import collect
from driftrl.cli.compare import compare
from driftrl.cli.envs import envs
from driftrl.cli.export import export
from driftrl.cli.fit import fit
from driftrl.cli.inspect import inspect
from driftrl.cli.output import reporting_errors
from driftrl.quiet import mute_gym_notice

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"driftrl {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Offline reinforcement learning for controlled diffusions."""
    mute_gym_notice()


for command in compare, envs, collect, inspect, fit, export:
    app.command()(reporting_errors(command))
