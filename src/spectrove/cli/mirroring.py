"""`spectrove mirror`."""

import click

from spectrove.cli.command import Outcome, command, table


@command("mirror")
@click.argument("source")
@click.argument("destination")
@click.argument("names", nargs=-1, metavar="[NAME ...]")
@click.option("--private-root", metavar="URL", help="Where the source's gated truth is.")
@click.option("--destination-private-root", metavar="URL", help="Where gated truth goes.")
@click.option("--replace", is_flag=True, help="Overwrite other data of the same name.")
@click.option("--verify", is_flag=True, help="Read back what is there, and mend any damage.")
@click.option("--public", is_flag=True, help="Make a new Hugging Face repository public.")
def mirror_command(
    source: str,
    destination: str,
    names: tuple[str, ...],
    private_root: str | None,
    destination_private_root: str | None,
    replace: bool,
    verify: bool,
    public: bool,
) -> Outcome:
    """Copy a root, or some of its datasets, to any URL.

    A NAME is a dataset, or a contract with its datasets. Gated truth is left out unless it is
    named, as truth/NAME.
    """
    from spectrove.api.mirrors import mirror

    done = mirror(
        source,
        destination,
        names,
        private_root=private_root,
        destination_private_root=destination_private_root,
        replace=replace,
        verify=verify,
        public=public,
    )
    rows = [
        (each.name, "copied" if each.copied else "there already", each.digest[:12])
        for each in done.datasets
    ]
    total = f"{done.copied_shards:,} shards, {done.copied_bytes / 1e6:,.1f} MB"
    lines = [
        f"Copied {total if done.copied_shards else 'no data'} to {done.destination}.",
        *done.notes,
    ]
    return Outcome(done, lambda: "\n".join([table(rows), *lines]))
