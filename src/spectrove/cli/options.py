"""The options that several commands share."""

import functools
import shlex
from collections.abc import Callable, Sequence
from typing import Any

import click
from click.core import ParameterSource

from spectrove import plugins
from spectrove.cli.command import Callback
from spectrove.errors import InputError, PluginError, without_credentials

split_option = click.option("--split", default="test", help="test (the default), or val to tune.")
tracks_option = click.option(
    "--track",
    "tracks",
    multiple=True,
    metavar="NAME=URL",
    help="Predictions for a track with inputs of its own; may be repeated.",
)
_PLACES = {
    "root": "Where datasets are [$SPECTROVE_ROOT or ./data].",
    "private_root": "Where gated truth is.",
    "cache": "A folder that keeps what is read from a remote root.",
    "registry": "Where contracts are registered [$SPECTROVE_REGISTRY or root].",
}


def with_context(
    *, registry: bool = False, side_files: bool = False
) -> Callable[[Callback], Callback]:
    """Add `--root`, `--private-root` and `--cache`, and pass them on as one `context`.

    With `side_files`, each kind of side file that a family declares gets an option too.
    """
    places = {name: text for name, text in _PLACES.items() if registry or name != "registry"}
    kinds = plugins.names("side_files") if side_files else []
    helps = places | {kind: _side_file_help(kind) for kind in kinds}

    def decorate(function: Callback) -> Callback:
        @functools.wraps(function)
        def run(**arguments: Any) -> object:
            from spectrove.datasets.context import Context  # `--help` does without it.

            context = Context.at(**{name: arguments.pop(name) for name in helps})
            return function(context=context, **arguments)

        for name, text in reversed(helps.items()):
            flag = f"--{name.replace('_', '-')}"
            run = click.option(flag, metavar="URL", multiple=name in kinds, help=text)(run)
        return run

    return decorate


def _side_file_help(kind: str) -> str:
    try:
        return str(plugins.load("side_files", kind))
    except PluginError as error:  # One broken plug-in must not stop every command.
        return str(error)


def named_values(pairs: Sequence[str], option: str) -> dict[str, str]:
    """The values of a repeated option of the form NAME=VALUE, by name."""
    if any("=" not in pair for pair in pairs):
        raise InputError(f"{option} lacks a name and '=' before its value. See --help.")
    values: dict[str, str] = {}
    for name, value in (pair.split("=", 1) for pair in pairs):
        if name in values:
            raise InputError(f"{option} gives {name} twice. Give it once.")
        values[name] = value
    return values


def command_line() -> str:
    """The running command as it could be typed again, without any credentials in its URLs."""
    context, words = click.get_current_context(), []
    for parameter in context.command.params:
        given = context.params.get(parameter.name or "")
        if context.get_parameter_source(parameter.name or "") is ParameterSource.COMMANDLINE:
            flag = parameter.opts[:1] if isinstance(parameter, click.Option) else []
            for value in given if isinstance(given, tuple) else [given]:
                words += flag if value is True else [*flag, without_credentials(str(value))]
    return f"{context.command_path} {shlex.join(words)}"
