"""`spectrove build` and `spectrove verify`."""

from typing import TYPE_CHECKING

import click

from spectrove.cli.command import Outcome, command, lines_option, table, with_root

if TYPE_CHECKING:
    from spectrove.store.root import Root

_SHOWN_FAULTS = 20


@command("build")
@click.argument("recipes", nargs=-1, required=True, metavar="NAME|RECIPE.yaml ...")
@lines_option
@click.option("--workers", type=click.IntRange(1), help="Threads, or a cluster's jobs.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this dask scheduler.")
@click.option("--cluster", metavar="FILE", help="Run on a dask-jobqueue cluster.")
@click.option("--replace", is_flag=True, help="Build anew, over a dataset of the same name.")
@click.option("--chunk-rows", type=int, help="The least rows in a chunk, a power of two.")
@click.option("--shard-rows", type=int, help="The rows in a shard, a power of two.")
@with_root
def build_command(
    recipes: tuple[str, ...],
    lines: tuple[str, ...],
    workers: int | None,
    scheduler: str | None,
    cluster: str | None,
    replace: bool,
    chunk_rows: int | None,
    shard_rows: int | None,
    root: "Root",
) -> Outcome:
    """Generate datasets into Zarr, and list them in the root's catalog."""
    from spectrove.building.builder import build_source
    from spectrove.building.clusters import connected
    from spectrove.building.recipes import sources

    # Every recipe is checked before the first one is built.
    checked = sources(recipes, lines)
    with connected(scheduler, cluster, workers):
        manifests = [
            build_source(
                each,
                root,
                replace=replace,
                workers=workers,
                chunk_rows=chunk_rows,
                shard_rows=shard_rows,
            )
            for each in checked
        ]
    datasets = [
        {
            "name": each.description.name,
            "role": each.description.role,
            "records": each.description.records,
            "digest": each.digest,
            "truth_digest": each.truth_digest,
        }
        for each in manifests
    ]
    lines_shown = (
        "{name}  {role}  {records:,} records  {digest:.12}".format_map(dataset)
        for dataset in datasets
    )
    return Outcome({"root": root.url, "datasets": datasets}, "\n".join(lines_shown))


@command("verify")
@click.argument("names", nargs=-1, metavar="[NAME ...]")
@with_root
def verify_command(names: tuple[str, ...], root: "Root") -> Outcome:
    """Check every byte of a root's datasets against their digests."""
    from spectrove.cataloging.verification import verify

    verdicts = verify(root, names)
    ok = all(verdict.ok for verdict in verdicts)

    def text() -> str:
        rows = [(v.name, "ok" if v.ok else "FAULTY", (v.digest or "")[:12]) for v in verdicts]
        faults = [fault for verdict in verdicts for fault in verdict.faults]
        more = [f"There are {len(faults)} faults: --json lists all."] * (
            len(faults) > _SHOWN_FAULTS
        )
        unfinished = [
            f"A build or mirror of {verdict.name} is under way, or was cut short. Run it again to "
            "finish it."
            for verdict in verdicts
            if verdict.unfinished
        ]
        return "\n".join([table(rows), *faults[:_SHOWN_FAULTS], *more, *unfinished])

    return Outcome({"ok": ok, "datasets": verdicts}, text, ok)
