"""`spectrove contract new` and `spectrove contract chain`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from spectrove.cli.command import Outcome, command, with_root

if TYPE_CHECKING:
    from spectrove.store.root import Root

_TASKS = ("discretization", "gap-filling", "analysis", "reanalysis", "forecast", "representation")
_TRACKS = ("reanalysis", "analysis", "observations")
_SAMPLES = "sample"

replace_option = click.option("--replace", is_flag=True, help="Overwrite the contract file.")


@command("new")
@click.option("--task", type=click.Choice(_TASKS), required=True)
@click.option(
    "--variant", type=click.Choice(["deterministic", "probabilistic"]), default="deterministic"
)
@click.option("--data", "target", metavar="URL", help="The target: NetCDF, Zarr or CSV [a sample].")
@click.option("--track", type=click.Choice(_TRACKS), help="What kind of reference the target is.")
@click.option("--observed", metavar="URL", help="Observations that a model is given.")
@click.option("--prior", metavar="URL", help="Prior states that a model is given.")
@click.option("--reanalysis", metavar="URL", help="A further track's reference.")
@click.option("--analysis", metavar="URL", help="A further track's reference.")
@click.option("--observations", metavar="URL", help="A further track's reference.")
@click.option("--variable", default="", help="The target's variable, if it has several.")
@click.option("--units", default="", help="The units of the files that give none.")
@click.option("--date-format", default="", help="How tables spell dates, such as %d/%m/%Y.")
@click.option("--train-end", default="", metavar="DATE", help="The end of training.")
@click.option("--val-end", default="", metavar="DATE", help="The end of validation.")
@click.option("--name", help="The contract's name [that of --out, else my-TASK].")
@click.option("--out", metavar="URL", help="The contract file to write [NAME.yaml].")
@replace_option
def new_command(
    *,
    task: str,
    variant: str,
    track: str | None,
    variable: str,
    units: str,
    date_format: str,
    train_end: str,
    val_end: str,
    name: str | None,
    out: str | None,
    replace: bool,
    **files: str | None,
) -> Outcome:
    """Write a contract for your own files, or for a small sample."""
    from spectrove.formats.files import check_free
    from spectrove.scoring.contract import BenchmarkContract
    from spectrove.store.root import Root, open_file, public_url
    from spectrove.store.schema import check_name
    from spectrove.tasks.contract_file import relative, resolved
    from spectrove.tasks.drafting import Draft
    from spectrove.tasks.rules import checked_plan
    from spectrove.tasks.samples import sample_parts, write_samples

    name = check_name(name or (Path(public_url(out)).stem if out else f"my-{task}"))
    out = out or f"{name}.yaml"
    check_free(out, None, replace=replace)
    addresses = {part: relative(url, out) for part, url in files.items() if url}
    if not addresses:
        write_samples(Root.at(resolved({_SAMPLES: _SAMPLES}, out)[_SAMPLES]))
        addresses = {part: f"{_SAMPLES}/{file}" for part, file in sample_parts(task).items()}
    elif "target" not in addresses:
        raise click.UsageError("Give the target too, with --data.")
    text = Draft(
        name=name,
        task=task,
        variant=variant,
        track=track or "",
        urls=resolved(addresses, out),
        variable=variable,
        units=units,
        date_format=date_format,
        train_end=train_end,
        val_end=val_end,
    ).text(addresses)
    checked_plan(BenchmarkContract.parse(text))
    with open_file(out, "wb") as file:
        file.write(text.encode())
    shown = public_url(out)
    return Outcome(
        {"contract": name, "file": shown},
        f"Wrote {shown}. Edit it, then run: spectrove contract check {shown}",
    )


@command("chain")
@click.argument("first")
@click.argument("second")
@click.option("--out", metavar="URL", required=True, help="The contract file to write.")
@click.option("--name", help="The contract's name [that of --out].")
@replace_option
@with_root
def chain_command(
    first: str, second: str, out: str, name: str | None, replace: bool, root: "Root"
) -> Outcome:
    """Join two contracts, to score FIRST's model followed by SECOND's."""
    from functools import partial

    from spectrove.baselines.geo.pinning import prepare, with_baseline_scores
    from spectrove.formats.files import check_free
    from spectrove.scoring.lookup import find_contract, is_file
    from spectrove.scoring.pins import pinned
    from spectrove.store.reader import Split
    from spectrove.store.root import public_url
    from spectrove.tasks.chaining import chain

    check_free(out, None, replace=replace)
    one, two = (prepare(c, root) if is_file(c) else find_contract(c, root) for c in (first, second))
    joined = chain(one, two, name or Path(public_url(out)).stem, root)
    contract = with_baseline_scores(pinned(joined, partial(Split, root)), root)
    contract.to_yaml(out)
    return Outcome(
        {
            "contract": contract.name,
            "contract_hash": contract.content_hash(),
            "file": public_url(out),
        },
        f"Wrote {public_url(out)}: the inputs of {one.name}, scored on the labels of {two.name}.",
    )
