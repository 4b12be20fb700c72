"""`spectrove.contents` and `spectrove.info`: what a root offers."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec

from spectrove import shipped
from spectrove.building import recipes
from spectrove.catalogs.entries import CatalogEntry, described_entries, shipped_entries
from spectrove.catalogs.index import kept_contracts, listed
from spectrove.datasets.context import Context, RootLike
from spectrove.errors import InputError, MissingError, first_few, suggest, wrong_type
from spectrove.io.addresses import StorageOptions
from spectrove.io.roots import Root
from spectrove.text_tables import text_table

if TYPE_CHECKING:
    from spectrove.contracts.contract import BenchmarkContract
    from spectrove.contracts.terms import Field


def available(root: Root) -> dict[str, CatalogEntry]:
    """What can be opened under `root`: under the default one, all that can be built by name too."""
    return (_buildable() if root.is_default else {}) | listed(root)


def _buildable() -> dict[str, CatalogEntry]:
    entries: list[CatalogEntry] = []
    for name in shipped.plugin_files("recipes"):
        try:  # A plug-in's datasets have no digest until they are built.
            entries += described_entries(recipes.source(name).description, "", "", {})
        except InputError as error:
            warnings.warn(f"{name} is left out. {error}", stacklevel=1)
    return {entry.name: entry for entry in entries} | shipped_entries()


@dataclass(frozen=True, repr=False)
class DatasetInfo:
    """What the catalog says of a dataset or of its truth. It prints as text."""

    entry: CatalogEntry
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
    from spectrove.contracts.lookup import find_contract  # Listing datasets does without NumPy.

    try:
        contract = find_contract(name, context)
    except MissingError as error:
        if "Did you mean" in (remedy := suggest(name, known)):
            raise MissingError(f"{error} Among datasets: {remedy}") from error
        raise
    return _contract_info(contract, known)


def _contract_info(contract: "BenchmarkContract", known: Mapping[str, CatalogEntry]) -> Info:
    from spectrove.contracts.terms import FORMS

    def variables(fields: Mapping[str, "Field"]) -> str:
        units = {name: f" in {f.units}" for name, f in fields.items() if f.units not in ("", "1")}
        return "\n".join(f"{n}({', '.join(f.dims)}){units.get(n, '')}" for n, f in fields.items())

    def with_size(dataset: str) -> str:
        return f"{dataset} ({known[dataset].records:,})" if dataset in known else dataset

    entries = [known[dataset] for dataset in contract.datasets() if dataset in known]
    scores = [metric.key for metric in contract.metrics]
    baselines, targets = contract.baseline_names, contract.targets
    classes = (f"{name}: {first_few(f.classes, 20)}" for name, f in targets.items() if f.classes)
    is_probabilistic = contract.variant == "probabilistic" and targets
    rows = {
        "contract": f"{contract.name} {contract.version}, {contract.content_hash()}",
        "title": contract.title,
        "task": f"{contract.task}, {contract.variant}",
        **{split: with_size(part.dataset) for split, part in contract.parts.items()},
        "inputs": variables(contract.features),
        "predictions": variables(contract.predicted),
        "format": _prediction_format(contract),
        "uncertainty": FORMS.format(y=next(iter(targets))) if is_probabilistic else "",
        "classes": "\n".join(classes),
        "formats asked for": ", ".join(contract.submission.formats),
        "scores": ", ".join(scores),
        "baselines": ", ".join(baselines),
        "rules": contract.submission.rules,
        "same model as": contract.submission.same_model_as,
        "known faults": contract.known_faults,
    }
    summary = {key: text for key, text in rows.items() if text}
    facts = {
        "contract": contract.name,
        "version": contract.version,
        "contract_hash": contract.content_hash(),
        "inputs": contract.features,
        "predictions": contract.predicted,
        "scores": scores,
        "baselines": baselines,
        "datasets": [{"name": e.name, "records": e.records, "digest": e.digest} for e in entries],
        "summary": summary,
    }
    return Info(msgspec.to_builtins(facts), text_table(summary.items()))


def _prediction_format(contract: "BenchmarkContract") -> str:
    if not contract.by_record:
        return "netCDF or Zarr with the dataset's coordinates"
    if all(len(field.dims) == 1 for field in contract.predicted.values()):
        columns = ", ".join(["record_id", *contract.predicted])
        return f"CSV, Parquet, netCDF or Zarr with the columns {columns}, rows in any order"
    return "HDF5, Zarr, netCDF or Parquet; --template FILE writes an example"


def _with_states(entries: list[CatalogEntry], context: Context) -> list[DatasetInfo]:
    """Built is what the catalog lists, less any store that was deleted from a disk since."""
    built, is_remote = listed(context.root, required=False), not context.root.is_local
    return [
        DatasetInfo(entry, entry.name in built and (is_remote or context.has(entry.dataset)))
        for entry in entries
    ]


def _newest_first(name: str) -> tuple[int, str]:
    edition = next((part for part in name.split("-") if part[:1] == "v" and part[1:].isdigit()), "")
    return (-int(edition[1:]) if edition else 1, name)
