"""`spectrove plot`."""

from typing import TYPE_CHECKING

import click

from spectrove.cli.command import Outcome, command, with_root

if TYPE_CHECKING:
    from spectrove.store.root import Root


@command("plot")
@click.argument("subject", metavar="DATASET|REPORT.json|CONTRACT")
@click.option("--out", required=True, metavar="FILE", help="A .png, .svg or .pdf, at any URL.")
@with_root
def plot_command(subject: str, out: str, root: "Root") -> Outcome:
    """Draw a dataset, a report, or the map of a contract's split."""
    from spectrove.api.pictures import plot
    from spectrove.store.root import public_url

    plot(subject, root, out=out)
    return Outcome({"out": public_url(out)}, f"Wrote {public_url(out)}")
