"""`spectrove import`, `export` and `rank`, which work on other people's files."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

import spectrove
from spectrove.cli.command import Outcome, command
from spectrove.cli.options import named_values, with_context
from spectrove.errors import InputError

if TYPE_CHECKING:
    from spectrove.datasets.context import Context


@command("import")
@click.argument("source")
@click.option("--name", help="For a file of one dataset, its name [the file's].")
@click.option(
    "--role",
    type=click.Choice(["train", "val", "test"]),
    help="For such a file, its split [the file's, else by its name]. Test truth is gated.",
)
@click.option("--replace", is_flag=True, help="Overwrite datasets and contracts of the same name.")
@with_context()
def import_command(source: str, context: Context, **options: Any) -> Outcome:
    """Make datasets of a file or folder in another benchmark's layout."""
    imported = spectrove.import_datasets(source, context, **options)
    keys = ("name", "role", "records", "truth_access")
    datasets = [
        {key: getattr(manifest.description, key) for key in keys} | {"digest": manifest.digest}
        for manifest in imported.manifests
    ]
    contracts = [{"name": kept.name, "hash": kept.content_hash()} for kept in imported.contracts]
    document = {"root": context.root.url, "datasets": datasets, "contracts": contracts}
    return Outcome(document, str(imported))


@command("export")
@click.argument("names", nargs=-1, required=True, metavar="NAME ...")
@click.option("--out", required=True, metavar="URL", help="A .h5 or .csv file, or a folder.")
@click.option("--predictions", metavar="URL", help="Convert these. NAME is then their contract.")
@click.option("--split", help="With --predictions, their split [test].")
@click.option("--replace", is_flag=True, help="Overwrite files that exist.")
@with_context()
def export_command(
    names: Sequence[str], predictions: str | None, split: str | None, context: Context, **to: Any
) -> Outcome:
    """Write datasets or predictions in the layout that is usual in their field.

    Gated truth is left out unless the dataset is named as truth/NAME.
    """
    if predictions is None:
        if split:
            raise click.UsageError("--split goes with --predictions. Name a split's dataset.")
        exported = spectrove.export(names, root=context, **to)
    elif len(names) > 1:
        raise click.UsageError("With --predictions, name just one contract.")
    else:
        to["split"] = split or "test"
        exported = spectrove.export_predictions(names[0], predictions, root=context, **to)
    return Outcome(exported, str(exported))


@command("rank")
@click.argument("sources", nargs=-1, required=True, metavar="REPORT|FOLDER...")
@click.option(
    "--weight",
    "weights",
    multiple=True,
    metavar="CONTRACT=W",
    help="The weight of a contract in the overall ranking. Repeat it for each contract.",
)
@click.option(
    "--contracts", "family", metavar="PREFIX", help="Score a folder's files under PREFIX-TRACK."
)
@with_context()
def rank_command(
    sources: Sequence[str], weights: Sequence[str], family: str | None, context: Context
) -> Outcome:
    """Rank models by their reports, or by the predictions in a challenge folder."""
    texts = named_values(weights, "--weight")
    try:
        shares = {name: float(text) for name, text in texts.items()}
    except ValueError as error:
        raise InputError(f"--weight takes CONTRACT=NUMBER, not {' '.join(weights)}.") from error
    ranking = spectrove.rank(sources, context, weights=shares, family=family)
    return Outcome(ranking, ranking.__str__)
