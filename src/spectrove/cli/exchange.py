"""`spectrove import`, `export` and `rank`, which work on other people's files."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

import spectrove
from spectrove.cli.command import Callback, Outcome, command
from spectrove.cli.options import named_values, with_context
from spectrove.errors import InputError

if TYPE_CHECKING:
    from spectrove.datasets.context import Context


def _column(flag: str, text: str, plural: str = "") -> Callable[[Callback], Callback]:
    """An option that names a column. With a `plural`, its keyword, it may be repeated."""
    names = [flag, plural] if plural else [flag]
    return click.option(*names, metavar="COLUMN", multiple=bool(plural), help=text)


@command("import")
@click.argument("source")
@click.option("--name", help="The dataset's name [for a benchmark's file, the file's].")
@click.option(
    "--role",
    type=click.Choice(["train", "val", "test"]),
    help="Its split [train; for a benchmark's file, the file's, and test truth is gated].",
)
@_column("--spectrum", "The column of a scan, or the array, that holds spectra.")
@_column("--axis", "The column or array of the wavelengths, wavenumbers or the like.")
@click.option("--axis-values", metavar="AXIS", help="For bare arrays: START:STOP:STEP or a file.")
@click.option("--table", metavar="URL", help="A table of labels, with a row for each spectrum.")
@_column("--id", "The column that names each scan's file, or each record.")
@_column("--label", "What a model predicts: numbers, or words for classes.", "labels")
@_column("--class", "A label that is a class, even if it looks like a number.", "classes")
@_column("--input", "What a model reads beside the spectrum.", "inputs")
@_column("--keep", "Another array, or a column of each scan, to keep.", "keep")
@click.option("--units", multiple=True, metavar="VARIABLE=UNITS", help="Such as spectrum=V.")
@click.option("--resample", metavar="AXIS", help="Interpolate onto START:STOP:STEP, or a file's.")
@click.option("--transposed", is_flag=True, help="Each spectrum is a column.")
@click.option("--skip-lines", type=int, help="For scans whose preamble looks like data.")
@_column("--split-by", "Make NAME-train, NAME-val and NAME-test, which share no value of it.")
@click.option("--shares", metavar="TRAIN,VAL,TEST", help="With --split-by [70,15,15].")
@click.option("--seed", type=int, help="With --split-by, decides which groups go where [0].")
@click.option("--gated", is_flag=True, help="Keep your test labels in the private root.")
@click.option("--replace", is_flag=True, help="Overwrite datasets and contracts of the same name.")
@with_context()
def import_command(source: str, name: str | None, context: Context, **options: Any) -> Outcome:
    """Make datasets of your own spectra, or of files in another benchmark's layout.

    Your own are a folder or a quoted pattern of text files with one scan each, a wide CSV or
    Parquet table, or NPY, NPZ, MAT, HDF5, netCDF or Zarr. A COLUMN is a name, or a position from 1.
    Repeat --label, --class, --input, --keep and --units for several.
    """
    common = {key: options.pop(key) for key in ("role", "replace")}
    if all(value in (None, ()) or value is False for value in options.values()):
        imported = spectrove.import_datasets(source, context, name=name, **common)
    elif name is None:
        raise click.UsageError("Give your spectra a name, with --name.")
    else:
        options["units"] = named_values(options["units"], "--units")
        options["shares"] = options["shares"] and options["shares"].split(",")
        imported = spectrove.import_spectra(source, name, root=context, **common, **options)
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
