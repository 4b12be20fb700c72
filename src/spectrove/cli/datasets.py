"""`spectrove build`, `verify` and `mirror`: making, checking and copying datasets."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import spectrove
from spectrove.cli.command import Outcome, command
from spectrove.cli.options import with_context
from spectrove.text_tables import text_table

if TYPE_CHECKING:
    from spectrove.datasets.context import Context

_SHOWN_FAULTS = 20


@command("build")
@click.argument("recipes", nargs=-1, required=True, metavar="NAME|RECIPE.yaml ...")
@click.option("--workers", type=click.IntRange(1), help="Threads, or a cluster's jobs.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this dask scheduler.")
@click.option("--cluster", metavar="FILE", help="Run on a dask-jobqueue cluster.")
@click.option("--replace", is_flag=True, help="Build anew, over a dataset of the same name.")
@click.option("--chunk-rows", type=int, help="The least rows in a chunk, a power of two.")
@click.option("--shard-rows", type=int, help="The rows in a shard, a power of two.")
@with_context(side_files=True)
def build_command(recipes: tuple[str, ...], context: Context, **options: Any) -> Outcome:
    """Generate datasets into Zarr, and list them in the root's catalog."""
    datasets = [
        {
            "name": manifest.description.name,
            "role": manifest.description.role,
            "records": manifest.description.records,
            "digest": manifest.digest,
            "truth_digest": manifest.truth_digest,
        }
        for manifest in spectrove.build([*recipes], context, **options)
    ]
    rows = map("{name}  {role}  {records:,} records  {digest:.12}".format_map, datasets)
    return Outcome({"root": context.root.url, "datasets": datasets}, "\n".join(rows))


@command("verify")
@click.argument("names", nargs=-1, metavar="[NAME ...]")
@with_context()
def verify_command(names: tuple[str, ...], context: Context) -> Outcome:
    """Check every byte of a root's datasets against their digests."""
    verdicts = spectrove.verify(names, context)
    rows = [(v.name, "ok" if v.ok else "FAULTY", (v.digest or "")[:12]) for v in verdicts]
    faults = [fault for verdict in verdicts for fault in verdict.faults]
    remarks = faults[:_SHOWN_FAULTS]
    if len(faults) > _SHOWN_FAULTS:
        remarks.append(f"There are {len(faults)} faults: --json lists all.")
    remarks += [
        f"A build or mirror of {v.name} is under way, or was cut short. Run it again to finish it."
        for v in verdicts
        if v.unfinished
    ]
    ok = all(verdict.ok for verdict in verdicts)
    return Outcome({"ok": ok, "datasets": verdicts}, "\n".join([text_table(rows), *remarks]), ok)


@command("mirror")
@click.argument("source")
@click.argument("destination")
@click.argument("names", nargs=-1, metavar="[NAME ...]")
@click.option("--private-root", metavar="URL", help="Where the source's gated truth is.")
@click.option("--destination-private-root", metavar="URL", help="Where gated truth goes.")
@click.option("--replace", is_flag=True, help="Overwrite other data of the same name.")
@click.option("--verify", is_flag=True, help="Read back what is there, and mend any damage.")
@click.option("--public", is_flag=True, help="Make a new Hugging Face repository public.")
def mirror_command(**arguments: Any) -> Outcome:
    """Copy a root, or some of its datasets, to any URL.

    A NAME is a dataset, or a contract with its datasets. Gated truth is left out unless it is
    named, as truth/NAME.
    """
    done = spectrove.mirror(**arguments)
    rows = [
        (dataset.name, "copied" if dataset.copied else "there already", dataset.digest[:12])
        for dataset in done.datasets
    ]
    total = f"{done.copied_shards:,} shards, {done.copied_bytes / 1e6:,.1f} MB"
    summary = f"Copied {total if done.copied_shards else 'no data'} to {done.destination}."
    return Outcome(done, lambda: "\n".join([text_table(rows), summary, *done.notes]))
