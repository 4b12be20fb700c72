"""`spectrove contract`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

import spectrove
from spectrove import plugins
from spectrove.cli.command import Outcome, command
from spectrove.cli.options import named_values, tracks_option, with_context
from spectrove.errors import without_credentials
from spectrove.text_tables import text_table

if TYPE_CHECKING:
    from spectrove.contracts.contract import BenchmarkContract
    from spectrove.datasets.context import Context

_TASKS = [name for name in plugins.names("tasks") if name != "default"]
_TRACKS = ("reanalysis", "analysis", "observations")
_SHOWN_FAULTS = 20

replace_option = click.option("--replace", is_flag=True, help="Overwrite the contract file.")


@click.group("contract")
def contract_command() -> None:
    """Make, check, register and compare contracts, and verify reports.

    A CONTRACT is a file at any URL, a name, a registered NAME@VERSION, or a registered hash.
    """


def _identity(contract: BenchmarkContract) -> dict[str, object]:
    digest = contract.content_hash()
    return {"contract": contract.name, "version": contract.version, "contract_hash": digest}


@command("new", contract_command)
@click.option("--task", type=click.Choice(_TASKS), help="For gridded or point data.")
@click.option("--variant", type=click.Choice(["deterministic", "probabilistic"]))
@click.option("--data", metavar="URL", help="The target: NetCDF, Zarr or CSV [a sample].")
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
@click.option("--train", metavar="NAME", help="The training dataset.")
@click.option("--val", metavar="NAME", help="The validation dataset.")
@click.option("--test", metavar="NAME", help="The test dataset.")
@click.option("--held-out", multiple=True, metavar="TRACK=NAME", help="A further test dataset.")
@click.option("--metric", "metrics", multiple=True, help="A metric; the first one ranks entries.")
@click.option(
    "--known-faults",
    metavar="TEXT",
    help="With datasets, what every report admits, such as: The splits share random streams.",
)
@replace_option
@with_context()
def new_command(out: str | None, context: Context, **options: Any) -> Outcome:
    """Write a contract: for your datasets, like another contract, or for gridded or point files.

    With --train and --test alone, the inputs and outputs are those of the datasets. You may then
    repeat --held-out and --metric.
    """
    options["held_out"] = named_values(options["held_out"], "--held-out")
    contract = spectrove.new_contract(out, context, **options).contract
    name, file = contract.name, without_credentials(out or f"{contract.name}.yaml")
    advice = f"Edit it, then run: spectrove contract check {file}"
    if contract.is_pinned:
        advice = f"Try: spectrove run {name}"
    return Outcome({"contract": name, "file": file}, f"Wrote {file}. {advice}")


@command("chain", contract_command)
@click.argument("first")
@click.argument("second")
@click.option("--out", metavar="URL", required=True, help="The contract file to write.")
@click.option("--name", help="The contract's name [that of --out].")
@replace_option
@with_context()
def chain_command(first: str, second: str, out: str, context: Context, **options: Any) -> Outcome:
    """Join two contracts, to score FIRST's model followed by SECOND's."""
    contract = spectrove.chain_contracts(first, second, out, context, **options)
    file = without_credentials(out)
    return Outcome(
        {"contract": contract.name, "contract_hash": contract.content_hash(), "file": file},
        f"Wrote {file}: the inputs of the first contract, scored on the labels of the second.",
    )


@command("check", contract_command)
@click.argument("contract")
@click.option(
    "--remove-open-cuts",
    is_flag=True,
    help="Delete the datasets in the root that show the labels which this contract gates.",
)
@with_context(registry=True)
def check_command(contract: str, remove_open_cuts: bool, context: Context) -> Outcome:
    """Check a contract against its data. A draft gets its datasets and pins."""
    found = spectrove.Benchmark(contract, context).check(remove_open_cuts=remove_open_cuts)
    return Outcome(
        _identity(found) | {"datasets": found.datasets()},
        f"{found.name} {found.version} is sound. Its hash is {found.content_hash()}.",
    )


@command("hash", contract_command)
@click.argument("contract")
@with_context(registry=True)
def hash_command(contract: str, context: Context) -> Outcome:
    """Print a contract's hash."""
    found = spectrove.Benchmark(contract, context).contract
    if not found.is_pinned:
        click.echo("This hash will change when `contract check` pins the data.", err=True)
    return Outcome(_identity(found) | {"pinned": found.is_pinned}, found.content_hash())


@command("register", contract_command)
@click.argument("contract")
@with_context(registry=True)
def register_command(contract: str, context: Context) -> Outcome:
    """Enter a contract in the registry, for good, under its name and version."""
    bench = spectrove.Benchmark(contract, context)
    found, registry = bench.register(), str(bench.registry)
    return Outcome(
        _identity(found) | {"registry": registry, "registered": bench.standing.registered},
        f"Registered {found.name} {found.version} in {registry} as {found.content_hash()}.",
    )


@command("show", contract_command)
@click.argument("contract")
@with_context(registry=True)
def show_command(contract: str, context: Context) -> Outcome:
    """Print a contract, with its hash and whether it is registered."""
    bench = spectrove.Benchmark(contract, context)
    found, standing = bench.contract.without_credentials(), bench.standing
    return Outcome(
        _identity(found) | standing._asdict() | {"definition": found.to_dict()},
        f"# {standing}, {found.content_hash()}\n{found.to_yaml().rstrip()}",
    )


@command("diff", contract_command)
@click.argument("a")
@click.argument("b")
@with_context(registry=True)
def diff_command(a: str, b: str, context: Context) -> Outcome:
    """List what two contracts say differently."""
    found = spectrove.diff_contracts(a, b, context)
    rows = [(key, *(f"{'(default)' if x is None else x!s:.70}" for x in xs)) for key, *xs in found]
    return Outcome(
        {"same": not found, "differences": [difference._asdict() for difference in found]},
        text_table(rows, ["key", "A", "B"]) if found else "They have the same meaning, and hash.",
    )


@command("verify", contract_command)
@click.argument("report")
@click.argument("predictions")
@click.option(
    "--contract", help="The contract, if the registry and the report's name don't find it."
)
@click.option("--model", metavar="URL", help="Also check this file or folder against its hash.")
@tracks_option
@with_context(registry=True)
def verify_command(tracks: Sequence[str], context: Context, **options: Any) -> Outcome:
    """Compute a report again from its predictions, and say where it differs."""
    faults = spectrove.verify_report(
        root=context, tracks=named_values(tracks, "--track"), **options
    )
    text = "\n".join(["The report does not hold:", *faults[:_SHOWN_FAULTS]])
    document = {"verified": not faults, "discrepancies": faults}
    return Outcome(document, text if faults else "The report holds.", ok=not faults)


@command("schema", contract_command)
def schema_command() -> Outcome:
    """Print the JSON Schema of contracts."""
    schema = spectrove.BenchmarkContract.json_schema()
    return Outcome(schema, json.dumps(schema, indent=2))
