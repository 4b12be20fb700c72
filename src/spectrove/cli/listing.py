"""`spectrove list` and `spectrove info`."""

import textwrap
from typing import TYPE_CHECKING, Any

import click
import msgspec

from spectrove.cli.command import Outcome, command, table, with_root
from spectrove.errors import InputError

if TYPE_CHECKING:
    from spectrove.cataloging.entries import Entry
    from spectrove.store.root import Root


@command("list")
@click.option("--task", multiple=True, help="Only the datasets of a task, such as T1.")
@click.option("--tier", multiple=True, help="Only those of a tier, such as large.")
@click.option("--role", multiple=True, type=click.Choice(["train", "val", "test"]))
@click.option("--access", multiple=True, type=click.Choice(["open", "gated"]))
@with_root
def list_command(root: "Root", **facets: tuple[str, ...]) -> Outcome:
    """List datasets and contracts."""
    from spectrove.cataloging.index import available, kept_contracts
    from spectrove.scoring.lookup import shipped_contracts

    wanted = {facet: values for facet, values in facets.items() if values}
    entries = [entry for entry in available(root).values() if entry.matches(wanted)]
    entries.sort(key=lambda entry: (_order(entry.dataset), entry.truth))
    built = _built(root)
    contracts = sorted({*shipped_contracts(), *kept_contracts(root)}, key=_order)

    def text() -> str:
        rows = [
            (e.name, ",".join(e.task), e.tier, e.role, f"{e.records:,}", _size(e), _state(e, built))
            for e in entries
            if not e.truth or e.access == "gated"
        ]
        datasets = table(rows, ("dataset", "task", "tier", "role", "records", "size", "state"))
        names = textwrap.fill(f"Contracts: {', '.join(contracts)}", 100, break_on_hyphens=False)
        return datasets if wanted else f"{datasets}\n\n{names}"

    datasets = [_document(entry, built) for entry in entries]
    return Outcome({"datasets": datasets, "contracts": contracts}, text)


@command("info")
@click.argument("name", metavar="DATASET|CONTRACT")
@click.option("--template", metavar="URL", help="Write a contract's predictions file to fill in.")
@click.option("--split", default="test", show_default=True, help="The template's split.")
@with_root
def info_command(name: str, template: str | None, split: str, root: "Root") -> Outcome:
    """Describe a dataset, or a contract with its inputs and prediction format."""
    from spectrove.cataloging.files import shipped_entries
    from spectrove.cataloging.index import listed
    from spectrove.errors import MissingError, suggest

    built, known = _built(root), shipped_entries() | listed(root, required=False)
    if name not in known:
        from spectrove.cli.contracts import describe

        try:
            return describe(name, root, template=template, split=split)
        except MissingError as error:
            if "Did you mean" in (remedy := suggest(name, known)):
                raise MissingError(f"{error} Among datasets: {remedy}") from error
            raise
    if template:
        raise InputError(f"{name} is a dataset. A template is for a contract: see spectrove list")
    entries = [known[each] for each in (name, f"truth/{name}") if each in known]
    return Outcome(
        {"datasets": [_document(entry, built) for entry in entries]},
        lambda: "\n\n".join(_described(entry, built) for entry in entries),
    )


def _built(root: "Root") -> dict[str, "Entry"]:
    """What the catalog lists, less any store that was deleted from a disk since."""
    from spectrove.building.missing import is_built
    from spectrove.cataloging.index import listed

    entries = listed(root, required=False).items()
    return {name: e for name, e in entries if not root.is_local or is_built(e.dataset, root)}


def _order(name: str) -> tuple[int, str]:
    """The newest gas edition comes first."""
    edition = next((part for part in name.split("-") if part[:1] == "v" and part[1:].isdigit()), "")
    return (-int(edition[1:]) if edition else 1, name)


def _size(entry: "Entry") -> str:
    return f"{entry.nbytes / 1e6:,.1f} MB"


def _state(entry: "Entry", built: dict[str, "Entry"]) -> str:
    return "gated" if entry.access == "gated" else "built" if entry.name in built else "not built"


def _document(entry: "Entry", built: dict[str, "Entry"]) -> dict[str, Any]:
    return {"name": entry.name, **msgspec.to_builtins(entry), "built": entry.name in built}


def _described(entry: "Entry", built: dict[str, "Entry"]) -> str:
    facts = {
        "title": entry.title,
        "task": ", ".join(entry.task),
        "split": f"{entry.role}, {entry.tier} tier, {_state(entry, built)}",
        "sizes": ", ".join(f"{dim} {size:,}" for dim, size in entry.sizes.items()),
        "in memory": _size(entry),
        "licence": entry.licence,
        "digest": entry.digest,
    }
    variables = [
        (name, ", ".join(each.dims), each.dtype, each.units)
        for name, each in entry.variables.items()
    ]
    return "\n".join(
        [
            entry.name,
            table((key, value) for key, value in facts.items() if value),
            "",
            table(variables, ("variable", "dimensions", "type", "units")),
        ]
    )
