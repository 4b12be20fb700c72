"""`spectrove.contents` and `spectrove.info`: what a root offers."""

from dataclasses import dataclass
from typing import Any

import msgspec

from spectrove import shipped
from spectrove.building import recipes
from spectrove.catalogs.entries import Entry, described_entries
from spectrove.catalogs.files import shipped_entries
from spectrove.catalogs.index import kept_contracts, listed
from spectrove.datasets.context import Context, RootLike
from spectrove.errors import MissingError, suggest, wrong_type
from spectrove.io.roots import Root, StorageOptions
from spectrove.text_tables import text_table


def available(root: Root) -> dict[str, Entry]:
    """What can be opened under `root`: under the default one, all that can be built by name too."""
    return (_buildable() if root.is_default else {}) | listed(root)


def _buildable() -> dict[str, Entry]:
    # A plug-in's datasets have no digest until they are built.
    own = (recipes.source(name).description for name in shipped.plugin_files("recipes"))
    entries = (entry for description in own for entry in described_entries(description, "", "", {}))
    return {entry.name: entry for entry in entries} | shipped_entries()


@dataclass(frozen=True, repr=False)
class DatasetInfo:
    """What the catalog says of a dataset or of its truth. It prints as text."""

    entry: Entry
    is_built: bool

    @property
    def state(self) -> str:
        return (
            "gated" if self.entry.access == "gated" else "built" if self.is_built else "not built"
        )

    @property
    def size(self) -> str:
        return f"{self.entry.nbytes / 1e6:,.1f} MB"

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.entry.name, **msgspec.to_builtins(self.entry), "built": self.is_built}

    def __repr__(self) -> str:
        entry = self.entry
        facts = {
            "title": entry.title,
            "task": ", ".join(entry.task),
            "split": f"{entry.role}, {entry.tier} tier, {self.state}",
            "sizes": ", ".join(f"{dim} {size:,}" for dim, size in entry.sizes.items()),
            "in memory": self.size,
            "licence": entry.licence,
            "digest": entry.digest,
        }
        variables = [
            (name, ", ".join(variable.dims), variable.dtype, variable.units)
            for name, variable in entry.variables.items()
        ]
        summary = text_table((key, value) for key, value in facts.items() if value)
        headers = ("variable", "dimensions", "type", "units")
        return f"{entry.name}\n{summary}\n\n{text_table(variables, headers)}"


@dataclass(frozen=True, repr=False)
class Contents:
    """The datasets of a root, and the names of its contracts. It prints as a table."""

    datasets: list[DatasetInfo]
    contracts: list[str]

    def __repr__(self) -> str:
        rows = [
            (e.name, ",".join(e.task), e.tier, e.role, f"{e.records:,}", info.size, info.state)
            for info in self.datasets
            if not (e := info.entry).truth or e.access == "gated"
        ]
        return text_table(rows, ("dataset", "task", "tier", "role", "records", "size", "state"))


def contents(
    root: RootLike = None, storage_options: StorageOptions = None, **facets: object
) -> Contents:
    """List the datasets and contracts that can be used under a root.

    Args:
        root: Any fsspec URL. The default one also offers all that is shipped or installed.
        storage_options: Passed to fsspec.
        **facets: Keep the datasets of one or several values of `task`, `tier`, `role` or `access`.

    >>> [info.entry.name for info in contents(task="T4", role="val").datasets][0]
    'ch4-t4-val-v1'
    """
    context = Context.at(root, storage_options)
    entries = [entry for entry in available(context.root).values() if entry.matches(facets)]
    entries.sort(key=lambda entry: (_newest_first(entry.dataset), entry.truth))
    contracts = {*shipped.contract_files(), *kept_contracts(context.root)}
    return Contents(_with_states(entries, context), sorted(contracts, key=_newest_first))


@dataclass(frozen=True, repr=False)
class Info:
    """A description that prints as text. `facts` holds the same as JSON values."""

    facts: dict[str, Any]
    text: str

    def __repr__(self) -> str:
        return self.text


def info(name: str, root: RootLike = None, storage_options: StorageOptions = None) -> Info:
    """Describe a dataset, or a contract with what a model may read and must predict.

    >>> info("ch4-t1-v1").facts["scores"][0]
    'mae_ppm'
    """
    if not isinstance(name, str):
        raise wrong_type("name", name, "the name of a dataset or contract, or a contract's file")
    context = Context.at(root, storage_options)
    known = _buildable() | listed(context.root, required=False)
    if name in known:
        found = _with_states(
            [known[key] for key in (name, f"truth/{name}") if key in known], context
        )
        return Info({"datasets": [one.to_dict() for one in found]}, "\n\n".join(map(repr, found)))
    # Imported here, as listing datasets does without NumPy.
    from spectrove.contracts.lookup import find_contract
    from spectrove.scoring.display import contract_facts

    try:
        contract = find_contract(name, context)
    except MissingError as error:
        if "Did you mean" in (remedy := suggest(name, known)):
            raise MissingError(f"{error} Among datasets: {remedy}") from error
        raise
    entries = [known[dataset] for dataset in contract.datasets() if dataset in known]
    summary = contract_facts(contract, {entry.name: entry.records for entry in entries})
    facts = {
        "contract": contract.name,
        "version": contract.version,
        "contract_hash": contract.content_hash(),
        "inputs": contract.features,
        "predictions": contract.predicted,
        "scores": [metric.key for metric in contract.metrics],
        "baselines": [baseline.name for baseline in contract.baselines],
        "datasets": [{"name": e.name, "records": e.records, "digest": e.digest} for e in entries],
        "summary": summary,
    }
    return Info(msgspec.to_builtins(facts), text_table(summary.items()))


def _with_states(entries: list[Entry], context: Context) -> list[DatasetInfo]:
    """Built is what the catalog lists, less any store that was deleted from a disk since."""
    built, is_remote = listed(context.root, required=False), not context.root.is_local
    return [
        DatasetInfo(entry, entry.name in built and (is_remote or context.has(entry.dataset)))
        for entry in entries
    ]


def _newest_first(name: str) -> tuple[int, str]:
    edition = next((part for part in name.split("-") if part[:1] == "v" and part[1:].isdigit()), "")
    return (-int(edition[1:]) if edition else 1, name)
