"""The `spectrove` command: finds a subcommand, and turns refusals into messages."""

import gc
import importlib
import io
import sys
import warnings
from collections.abc import Sequence

import click

from spectrove.cli.command import print_json
from spectrove.errors import SpectroveError, without_credentials
from spectrove.version import __version__

# Each is `<name>_command` in its module, which calls the lazily loaded names of `spectrove`.
_MODULES = {
    "run": "benchmarks",
    "list": "listing",
    "info": "listing",
    "build": "datasets",
    "verify": "datasets",
    "mirror": "datasets",
    "baseline": "benchmarks",
    "score": "benchmarks",
    "compare": "benchmarks",
    "rank": "exchange",
    "import": "exchange",
    "export": "exchange",
    "contract": "contracts",
    "audit": "benchmarks",
    "challenge": "challenges",
    "plot": "listing",
}
_INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = importlib.import_module(f"spectrove.cli.{_MODULES[cmd_name]}")
        found: click.Command = getattr(module, f"{cmd_name}_command")
        return found


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="spectrove")
def spectrove() -> None:
    """Scientific benchmarks as cloud-native data. Start with: spectrove run ch4-t1-v1"""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        spectrove.main(arguments, "spectrove", standalone_mode=False)
    except SystemExit as stop:
        return int(stop.code or 0)
    except click.ClickException as error:
        if "--json" not in arguments:
            error.show(usage := io.StringIO())
            click.echo(without_credentials(usage.getvalue()), nl=False, err=True)
            return error.exit_code
        message, status = error.format_message(), error.exit_code
    except click.Abort:
        message, status = "Interrupted. Run the same command to go on.", _INTERRUPTED
    except (SpectroveError, OSError) as error:
        message, status = str(error), 1
    else:
        return 0
    message = without_credentials(message)
    if "--json" in arguments:
        print_json({"error": message})
    else:
        click.echo(f"Error: {message}", err=True)
    return status


def console() -> int:
    """`main` for a process of its own, where most objects come from imports and never die."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    warnings.formatwarning = lambda message, *_, **__: without_credentials(f"Warning: {message}\n")
    status = main()
    gc.freeze()  # Or leaving would walk them all once more.
    return status
