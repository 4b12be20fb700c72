"""`spectrove score` and `spectrove compare`."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from spectrove.cli.command import Outcome, command, lines_option, with_root
from spectrove.errors import InputError

if TYPE_CHECKING:
    from spectrove.store.root import Root

split_option = click.option("--split", default="test", help="test (the default), or val to tune.")
registry_option = click.option(
    "--registry",
    metavar="URL",
    help="Where contracts are registered [$SPECTROVE_REGISTRY or root].",
)
tracks_option = click.option(
    "--track",
    "tracks",
    multiple=True,
    metavar="NAME=URL",
    help="Predictions for a track with inputs of its own; may be repeated.",
)


def named_values(pairs: Sequence[str], option: str) -> dict[str, str]:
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
    from spectrove.store.root import public_url

    context, words = click.get_current_context(), []
    for parameter in context.command.params:
        value = context.params.get(parameter.name or "")
        if context.get_parameter_source(parameter.name or "") is ParameterSource.COMMANDLINE:
            flag = parameter.opts[:1] if isinstance(parameter, click.Option) else []
            for each in value if isinstance(value, tuple) else [value]:
                words += flag if each is True else [*flag, public_url(str(each))]
    return f"{context.command_path} {shlex.join(words)}"


@command("score")
@click.argument("contract")
@click.argument("predictions")
@split_option
@tracks_option
@click.option("--against", metavar="URL", help="For T3: the same model's T1 predictions or report.")
@click.option("--model", metavar="URL", help="The model's file or folder, to be named by its hash.")
@click.option("--name", help="What `rank` calls the model; by default the predictions' file name.")
@click.option("--runtime", type=click.FloatRange(0), help="The seconds that predicting took.")
@click.option("--out", metavar="URL", help="Also write the report there, as JSON.")
@registry_option
@lines_option
@with_root
def score_command(
    contract: str,
    predictions: str,
    split: str,
    tracks: Sequence[str],
    against: str | None,
    model: str | None,
    name: str | None,
    runtime: float | None,
    out: str | None,
    registry: str | None,
    lines: Sequence[str],
    root: "Root",
) -> Outcome:
    """Score predictions under a contract."""
    from spectrove.api.scores import score
    from spectrove.scoring.ranking import model_name

    report = score(
        contract,
        predictions,
        split,
        root,
        tracks=named_values(tracks, "--track"),
        against=against,
        model=model,
        runtime=runtime,
        registry=registry,
        lines=lines,
    ).replace(model=name or model_name(predictions), command=command_line())
    if out:
        report.write(out)
    return Outcome(report, report.__str__)


@command("compare")
@click.argument("contract")
@click.argument("a")
@click.argument("b")
@split_option
@lines_option
@with_root
def compare_command(
    contract: str, a: str, b: str, split: str, lines: Sequence[str], root: "Root"
) -> Outcome:
    """Say whether predictions A are better than B, or only luckier."""
    from spectrove.api.scores import compare

    comparison = compare(contract, a, b, split, root, lines=lines)
    return Outcome(comparison, comparison.__str__)
