"""`spectrove contract new` and `spectrove contract chain`."""

from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from spectrove.cli.baselines import prepared
from spectrove.cli.command import Outcome, command, with_root

if TYPE_CHECKING:
    from spectrove.store.root import Root

_TASKS = ("discretization", "gap-filling", "analysis", "reanalysis", "forecast", "representation")
_TRACKS = ("reanalysis", "analysis", "observations")
_SAMPLES = "sample"

replace_option = click.option("--replace", is_flag=True, help="Overwrite the contract file.")


@command("new")
@click.option("--task", type=click.Choice(_TASKS), help="For gridded or point data.")
@click.option("--variant", type=click.Choice(["deterministic", "probabilistic"]))
@click.option("--data", "target", metavar="URL", help="The target: NetCDF, Zarr or CSV [a sample].")
@click.option("--track", type=click.Choice(_TRACKS), help="What kind of reference the target is.")
@click.option("--observed", metavar="URL", help="Observations that a model is given.")
@click.option("--prior", metavar="URL", help="Prior states that a model is given.")
@click.option("--reanalysis", metavar="URL", help="A further track's reference.")
@click.option("--analysis", metavar="URL", help="A further track's reference.")
@click.option("--observations", metavar="URL", help="A further track's reference.")
@click.option("--variable", help="The target's variable, if it has several.")
@click.option("--units", help="The units of the files that give none.")
@click.option("--date-format", help="How tables spell dates, such as %d/%m/%Y.")
@click.option("--train-end", metavar="DATE", help="The end of training.")
@click.option("--val-end", metavar="DATE", help="The end of validation.")
@click.option("--name", help="The contract's name [that of --out, else my-TASK].")
@click.option("--out", metavar="URL", help="The contract file to write [NAME.yaml].")
@click.option(
    "--like", metavar="CONTRACT", help="In place of a task: its rules, on other datasets."
)
@click.option("--train", metavar="NAME", help="With --like, the training dataset.")
@click.option("--val", metavar="NAME", help="With --like, the validation dataset.")
@click.option("--test", metavar="NAME", help="With --like, the test dataset.")
@click.option(
    "--known-faults",
    metavar="TEXT",
    help="With --like, what every report admits, such as: The splits share random streams.",
)
@replace_option
@with_root
def new_command(
    *,
    task: str | None,
    like: str | None,
    name: str | None,
    out: str | None,
    known_faults: str | None,
    replace: bool,
    root: "Root",
    **options: str,
) -> Outcome:
    """Write a contract: for your own files, for a small sample, or like another contract."""
    from spectrove.formats.files import check_free
    from spectrove.scoring.contract import SPLITS
    from spectrove.store.root import public_url
    from spectrove.store.schema import check_name

    given = {key: value for key, value in options.items() if value}
    datasets = {split: given.pop(split) for split in SPLITS if split in given}
    name = check_name(name or (Path(public_url(out)).stem if out else f"my-{task or 'contract'}"))
    out = out or f"{name}.yaml"
    check_free(out, None, replace=replace)
    shown = public_url(out)
    advice = f"Edit it, then run: spectrove contract check {shown}"
    if task and not (like or datasets or known_faults):
        _write_draft(name, task, given, out)
    elif like and datasets and not (task or given):
        from spectrove.api.contracts import new_like
        from spectrove.scoring.lookup import keep_contract, remember_file

        contract = new_like(like, name, datasets, root, known_faults or "")
        if contract.is_pinned:
            keep_contract(contract, root, replace=replace)
            remember_file(contract, root, out)
            advice = f"Try: spectrove run {name}"
        contract.to_yaml(out)
    else:
        raise click.UsageError("Give --task with your files, or --like with --train and --test.")
    return Outcome({"contract": name, "file": shown}, f"Wrote {shown}. {advice}")


def _write_draft(name: str, task: str, options: dict[str, str], out: str) -> None:
    from spectrove.scoring.contract import BenchmarkContract
    from spectrove.scoring.plan import Part
    from spectrove.store.root import Root, open_file
    from spectrove.tasks.contract_file import relative, resolved
    from spectrove.tasks.drafting import Draft
    from spectrove.tasks.rules import checked_plan
    from spectrove.tasks.samples import sample_parts, write_samples

    files = {part: relative(options.pop(part), out) for part in get_args(Part) if part in options}
    if not files:
        write_samples(Root.at(resolved({_SAMPLES: _SAMPLES}, out)[_SAMPLES]))
        files = {part: f"{_SAMPLES}/{file}" for part, file in sample_parts(task).items()}
    elif "target" not in files:
        raise click.UsageError("Give the target too, with --data.")
    text = Draft(resolved(files, out), name=name, task=task, **options).text(files)
    checked_plan(BenchmarkContract.parse(text))
    with open_file(out, "wb") as file:
        file.write(text.encode())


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

    from spectrove.baselines.geo.pinning import with_baseline_scores
    from spectrove.baselines.registry import suited
    from spectrove.formats.files import check_free
    from spectrove.scoring.pins import pinned
    from spectrove.store.reader import Split
    from spectrove.store.root import public_url
    from spectrove.tasks.chaining import chain

    check_free(out, None, replace=replace)
    one, two = (prepared(link, (), "test", root, (), build=True)[0] for link in (first, second))
    joined = chain(one, two, name or Path(public_url(out)).stem, root)
    usable = set(suited(joined))  # Some of the second's baselines need its own inputs.
    joined = joined.replace(
        baselines=tuple(each for each in two.baselines if (each.method or each.name) in usable)
    )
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
