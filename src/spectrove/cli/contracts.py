"""`spectrove contract`, and what `spectrove info` says of a contract."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from spectrove.cli.command import Outcome, command, table, with_root
from spectrove.cli.scoring import named_values, registry_option, tracks_option
from spectrove.cli.tasks import chain_command, new_command

if TYPE_CHECKING:
    from spectrove.scoring.contract import BenchmarkContract
    from spectrove.store.root import Root


@click.group("contract")
def contract_command() -> None:
    """Make, check, register and compare contracts, and verify reports.

    A CONTRACT is a file at any URL, a name, a registered NAME@VERSION, or a registered hash.
    """


contract_command.add_command(new_command)
contract_command.add_command(chain_command)


def _identity(contract: "BenchmarkContract") -> dict[str, object]:
    return {
        "contract": contract.name,
        "version": contract.version,
        "contract_hash": contract.content_hash(),
    }


@command("check", contract_command)
@click.argument("contract")
@click.option(
    "--remove-open-cuts",
    is_flag=True,
    help="Delete the datasets in the root that show the labels which this contract gates.",
)
@registry_option
@with_root
def check_command(
    contract: str, remove_open_cuts: bool, registry: str | None, root: "Root"
) -> Outcome:
    """Check a contract against its data. A draft gets its datasets and pins."""
    from spectrove.api.contracts import check

    found = check(contract, root, registry=registry, remove_open_cuts=remove_open_cuts)
    return Outcome(
        _identity(found) | {"datasets": found.datasets()},
        f"{found.name} {found.version} is sound. Its hash is {found.content_hash()}.",
    )


@command("hash", contract_command)
@click.argument("contract")
@registry_option
@with_root
def hash_command(contract: str, registry: str | None, root: "Root") -> Outcome:
    """Print a contract's hash."""
    from spectrove.scoring.lookup import find_contract

    found = find_contract(contract, root, registry=registry)
    if not found.is_pinned:
        click.echo("This hash will change when `contract check` pins the data.", err=True)
    return Outcome(_identity(found) | {"pinned": found.is_pinned}, found.content_hash())


@command("register", contract_command)
@click.argument("contract")
@registry_option
@with_root
def register_command(contract: str, registry: str | None, root: "Root") -> Outcome:
    """Enter a contract in the registry, for good, under its name and version."""
    from spectrove.api.contracts import register
    from spectrove.scoring.registry import Registry

    found, where = register(contract, root, registry=registry), Registry.at(registry, root)
    return Outcome(
        _identity(found) | {"registry": str(where), "registered": where.standing(found).registered},
        f"Registered {found.name} {found.version} in {where} as {found.content_hash()}.",
    )


@command("show", contract_command)
@click.argument("contract")
@registry_option
@with_root
def show_command(contract: str, registry: str | None, root: "Root") -> Outcome:
    """Print a contract, with its hash and whether it is registered."""
    from spectrove.scoring import display
    from spectrove.scoring.lookup import find_contract
    from spectrove.scoring.registry import Registry

    found = find_contract(contract, root, registry=registry).without_credentials()
    standing = Registry.at(registry, root).standing(found)
    return Outcome(
        _identity(found) | standing._asdict() | {"definition": found.to_dict()},
        f"# {display.standing(*standing)}, {found.content_hash()}\n{found.to_yaml().rstrip()}",
    )


@command("diff", contract_command)
@click.argument("a")
@click.argument("b")
@registry_option
@with_root
def diff_command(a: str, b: str, registry: str | None, root: "Root") -> Outcome:
    """List what two contracts say differently."""
    from spectrove.scoring.lookup import find_contract
    from spectrove.scoring.submissions import differences

    first, second = (find_contract(x, root, registry=registry).replace(files={}) for x in (a, b))
    found = list(differences(first.to_dict(), second.to_dict()))
    rows = [(key, *(f"{'(default)' if x is None else x!s:.70}" for x in xs)) for key, *xs in found]
    return Outcome(
        {"same": not found, "differences": [{"key": k, "a": x, "b": y} for k, x, y in found]},
        table(rows, ["key", "A", "B"]) if found else "They have the same meaning, and hash.",
    )


@command("verify", contract_command)
@click.argument("report")
@click.argument("predictions")
@click.option(
    "--contract", help="The contract, if the registry and the report's name don't find it."
)
@click.option("--model", metavar="URL", help="Also check this file or folder against its hash.")
@tracks_option
@registry_option
@with_root
def verify_command(
    report: str,
    predictions: str,
    contract: str | None,
    model: str | None,
    tracks: Sequence[str],
    registry: str | None,
    root: "Root",
) -> Outcome:
    """Compute a report again from its predictions, and say where it differs."""
    from spectrove.api.contracts import verify

    faults = verify(
        report,
        predictions,
        root,
        contract=contract,
        model=model,
        tracks=named_values(tracks, "--track"),
        registry=registry,
    )
    text = "\n".join(["The report does not hold:", *faults[:20]]) if faults else "The report holds."
    return Outcome({"verified": not faults, "discrepancies": faults}, text, ok=not faults)


@command("schema", contract_command)
def schema_command() -> Outcome:
    """Print the JSON Schema of contracts."""
    from spectrove.scoring.contract import json_schema

    return Outcome(json_schema(), json.dumps(json_schema(), indent=2))


def describe(name: str, root: "Root", template: str | None = None, split: str = "test") -> Outcome:
    """What a model may read and must predict. With `template`, write an example of predictions."""
    from spectrove.cataloging.files import shipped_entries
    from spectrove.cataloging.index import listed
    from spectrove.scoring.display import contract_facts
    from spectrove.scoring.lookup import find_contract
    from spectrove.store.root import public_url

    contract = find_contract(name, root)
    known = shipped_entries() | listed(root, required=False)
    entries = [known[each] for each in contract.datasets() if each in known]
    facts = contract_facts(contract, {each.name: each.records for each in entries})
    if template:
        from spectrove.api.contracts import write_template

        write_template(contract, template, split, root)
        facts["template"] = f"written to {public_url(template)}"
    document = _identity(contract) | {
        "inputs": contract.features,
        "predictions": contract.predicted,
        "scores": [each.key for each in contract.metrics],
        "baselines": [each.name for each in contract.baselines],
        "datasets": [{"name": x.name, "records": x.records, "digest": x.digest} for x in entries],
        "summary": facts,
    }
    return Outcome(document, lambda: table(facts.items()))
