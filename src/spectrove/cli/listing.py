"""`spectrove list`, `info` and `plot`: looking at what a root has."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

import click

import spectrove
from spectrove.cli.command import Outcome, command
from spectrove.cli.options import with_context
from spectrove.errors import InputError, without_credentials
from spectrove.text_tables import text_table

if TYPE_CHECKING:
    from spectrove.datasets.context import Context


@command("list")
@click.option("--task", multiple=True, help="Only the datasets of this task.")
@click.option("--tier", multiple=True, help="Only those of a tier, such as large.")
@click.option("--role", multiple=True, type=click.Choice(["train", "val", "test"]))
@click.option("--access", multiple=True, type=click.Choice(["open", "gated"]))
@with_context()
def list_command(context: Context, **facets: tuple[str, ...]) -> Outcome:
    """List datasets and contracts."""
    wanted: dict[str, Any] = {facet: values for facet, values in facets.items() if values}
    found = spectrove.contents(context, **wanted)
    names = textwrap.fill(f"Contracts: {', '.join(found.contracts)}", 100, break_on_hyphens=False)
    return Outcome(
        {"datasets": [info.to_dict() for info in found.datasets], "contracts": found.contracts},
        lambda: f"{found}" if wanted else f"{found}\n\n{names}",
    )


@command("info")
@click.argument("name", metavar="DATASET|CONTRACT")
@click.option("--template", metavar="URL", help="Write a contract's predictions file to fill in.")
@click.option("--split", default="test", show_default=True, help="The template's split.")
@click.option(
    "--form",
    type=click.Choice(["normal", "quantiles", "members"]),
    help="How the template of a probabilistic contract gives uncertainty.",
)
@with_context()
def info_command(
    name: str, template: str | None, split: str, form: str | None, context: Context
) -> Outcome:
    """Describe a dataset, or a contract with its inputs and prediction format."""
    if form and not template:
        raise InputError("--form is that of a template. Add --template FILE.")
    info = spectrove.info(name, context)
    if not template:
        return Outcome(info.facts, info.text)
    if "contract" not in info.facts:
        raise InputError(f"{name} is a dataset. A template is for a contract: see spectrove list")
    spectrove.Benchmark(name, context).write_template(template, split, form=form)
    info.facts["summary"]["template"] = f"written to {without_credentials(template)}"
    return Outcome(info.facts, text_table(info.facts["summary"].items()))


@command("plot")
@click.argument("subject", metavar="DATASET|REPORT.json|CONTRACT")
@click.option("--out", required=True, metavar="FILE", help="A .png, .svg or .pdf, at any URL.")
@with_context()
def plot_command(subject: str, out: str, context: Context) -> Outcome:
    """Draw a dataset, a report, or the map of a contract's split."""
    spectrove.plot(subject, context, out=out)
    return Outcome({"out": without_credentials(out)}, f"Wrote {without_credentials(out)}")
