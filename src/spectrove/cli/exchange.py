"""`spectrove import` and `spectrove export`."""

from typing import TYPE_CHECKING

import click

from spectrove.cli.command import Outcome, command
from spectrove.cli.options import with_root
from spectrove.text_tables import text_table

if TYPE_CHECKING:
    from spectrove.datasets.schema import Role
    from spectrove.io.roots import Root


@command("import")
@click.argument("source")
@click.option("--name", help="For a SPEKTRAN file, the dataset's name [the file's].")
@click.option(
    "--role",
    type=click.Choice(["train", "val", "test"]),
    help="For a SPEKTRAN file, its split [from the file, else its name]. Test truth is gated.",
)
@click.option("--replace", is_flag=True, help="Overwrite datasets and contracts of the same name.")
@with_root
def import_command(
    source: str, name: str | None, role: "Role | None", replace: bool, root: "Root"
) -> Outcome:
    """Make datasets of a SPEKTRAN file, or of the emulation challenge's folder or files."""
    from spectrove.api.exchange import import_source

    imported = import_source(source, root, name=name, role=role, replace=replace)
    described = [(each.description, each.digest) for each in imported.manifests]
    datasets = [
        {
            "name": each.name,
            "role": each.role,
            "records": each.records,
            "digest": digest,
            "truth_access": each.truth_access,
        }
        for each, digest in described
    ]
    contracts = [{"name": each.name, "hash": each.content_hash()} for each in imported.contracts]
    rows: list[tuple[str, ...]] = [
        (each.name, each.role, f"{each.records:,} records", at[:12]) for each, at in described
    ]
    rows += [(each["name"], "contract", "", each["hash"][:12]) for each in contracts]
    is_gated = any(each.truth_access == "gated" for each, _ in described)
    note = f"\nTest truth is gated, and is kept in {root.private}." if is_gated else ""
    document = {"root": root.url, "datasets": datasets, "contracts": contracts}
    return Outcome(document, text_table(rows) + note)


@command("export")
@click.argument("names", nargs=-1, required=True, metavar="NAME ...")
@click.option("--out", required=True, metavar="URL", help="A .h5 or .csv file, or a folder.")
@click.option("--predictions", metavar="URL", help="Convert these. NAME is then their contract.")
@click.option("--split", help="With --predictions, their split [test].")
@click.option("--replace", is_flag=True, help="Overwrite files that exist.")
@with_root
def export_command(
    names: tuple[str, ...],
    out: str,
    predictions: str | None,
    split: str | None,
    replace: bool,
    root: "Root",
) -> Outcome:
    """Write datasets or predictions in SPEKTRAN's layout, or the emulation challenge's.

    Gated truth is left out unless the dataset is named as truth/NAME.
    """
    from spectrove.api.exchange import export_datasets, export_predictions

    if predictions is None and split:
        raise click.UsageError("--split goes with --predictions. Name a split's dataset instead.")
    if predictions is None:
        exported = export_datasets(names, out, root, replace=replace)
    elif len(names) > 1:
        raise click.UsageError("With --predictions, name just one contract.")
    else:
        exported = export_predictions(
            names[0], predictions, out, root, split=split or "test", replace=replace
        )
    lines = [f"Wrote {url}" for url in exported.files]
    lines += [f"Gated truth is left out. To include it, name {each}." for each in exported.left_out]
    return Outcome(exported, "\n".join(lines))
