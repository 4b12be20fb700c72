"""Importing other people's datasets into a root, and exporting ours in their layouts."""

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO, get_args

from spectrove.benchmark import Benchmark
from spectrove.building import recipes
from spectrove.building.generator import Writer, generator_of
from spectrove.building.recipes import ensure
from spectrove.building.together import built_together, read_through
from spectrove.contracts import lookup, pins
from spectrove.contracts.contract import BenchmarkContract
from spectrove.datasets.context import Context, RootLike
from spectrove.datasets.manifest import Manifest
from spectrove.datasets.schema import Description, Role, Source, check_name
from spectrove.errors import (
    InputError,
    as_address,
    as_names,
    checks_arguments,
    suggest,
)
from spectrove.io.addresses import Location, StorageOptions, public_url
from spectrove.io.files import check_free, suffix
from spectrove.io.roots import Root, file_at, open_file
from spectrove.scoring import examples
from spectrove.scoring.alignment import in_expected_units
from spectrove.scoring.predictions.reader import (
    InputFile,
    PredictionsLike,
    Reader,
    open_predictions,
    readers,
)
from spectrove.scoring.predictions.writing import write_predictions
from spectrove.scoring.record_matching import in_order
from spectrove.shipped import contract_files
from spectrove.text_tables import text_table

_FILE_EXTENSIONS = (".h5", ".csv", ".nc", ".zarr", ".parquet")
_TRUTH = "truth/"
_THREADS = 2  # Each holds about 100 MB.


@dataclass(frozen=True)
class Imported:
    """The datasets and contracts that an import gave. It prints as a table."""

    manifests: list[Manifest]
    contracts: list[BenchmarkContract]
    root: Root

    def __str__(self) -> str:
        datasets = [(manifest.description, manifest.digest[:12]) for manifest in self.manifests]
        rows = [
            [new.name, new.role, f"{new.records:,} records", digest] for new, digest in datasets
        ]
        rows += [[kept.name, "contract", "", kept.content_hash()[:12]] for kept in self.contracts]
        if any(new.truth_access == "gated" for new, _ in datasets):
            return f"{text_table(rows)}\nTest truth is gated, and is kept in {self.root.private}."
        return text_table(rows)


@checks_arguments
def import_datasets(
    source: Location,
    root: RootLike = None,
    storage_options: StorageOptions = None,
    *,
    name: str | None = None,
    role: Role | None = None,
    replace: bool = False,
    private_root: Location | None = None,
) -> Imported:
    """Make datasets of a file or folder in another benchmark's layout, and keep its contracts.

    An import that is refused changes nothing, and one that fails removes what it added.

    Args:
        source: The file or folder, at any URL. `reader.at(url)` chooses its `Reader`.
        root: Any fsspec URL; by default `$SPECTROVE_ROOT`, else `./data`.
        storage_options: Passed to fsspec, for the root and for files on the same service.
        name: For a file of one dataset, its name; by default the file's.
        role: For such a file, `train`, `val` or `test`, whose truth is gated.
        replace: Overwrite datasets and contracts of the same names.
        private_root: Where gated truth goes.

    Returns:
        The datasets' `manifests`, and the `contracts`.

    >>> _ = export("ch4-t1-val-v1", "scans.h5")
    >>> import_datasets("scans.h5", "imports").manifests[0].description.records
    500
    """
    url = as_address("source", source)
    check_role(role)
    context = Context.at(root, storage_options, private_root=private_root)
    with ExitStack() as stack:
        file, candidates = InputFile(url, context.options_for(url), stack), readers(source)
        for reader in candidates:
            if sources := reader.datasets(file, name, role):
                break
        else:
            known = ", or ".join(reader.imports for reader in candidates if reader.imports)
            raise InputError(
                f"{file.origin} can't be imported. Name {known or 'another file'}. For your own "
                "spectra, say which column is which, with --spectrum, --label or the like; in "
                "Python, use import_spectra."
            )
        return import_sources(sources, reader, context, replace=replace)


def check_role(role: object) -> None:
    if role not in (None, *get_args(Role)):
        raise InputError(f"There is no role {role!r}. {suggest(str(role), get_args(Role))}")


def import_sources(
    sources: Sequence[Source], reader: Reader, context: Context, *, replace: bool
) -> Imported:
    """Build all of some datasets or none, and keep the contracts that their reader has for them."""
    root = context.root
    planned = {check_name(found.description.name): found.description for found in sources}
    if taken := next(filter(recipes.shipped_name, planned), None):
        raise InputError(f"{taken} is a shipped dataset. Choose another name.")
    drafts = reader.contracts(planned, context)
    for draft in drafts:  # A contract that doesn't fit is refused before any work.
        pins.pinned(draft, lambda n: _Planned(planned.get(n) or context.dataset(n).description))
    # Values are checked as they are built, but a replacement or a commit can't be taken back.
    commits = root.makes_commits or (root.has_private and root.private.makes_commits)
    if commits or (replace and len(sources) > 1 and any(map(context.has, planned))):
        read_through(sources)
    names = [draft.name for draft in drafts]
    with built_together(sources, names, root, replace=replace, workers=_THREADS) as manifests:
        context.forget()
        contracts = [pins.pinned(draft, context.dataset) for draft in drafts]
        # What was kept before its training set was imported is overwritten unasked.
        kept = ((new, lookup.kept_contract(new.name, root)) for new in contracts if not replace)
        outdated = [new for new, old in kept if old and old.replace(train=new.train) == new]
        # Those that may be refused come first, so that a refusal follows no overwriting.
        for contract in sorted(contracts, key=lambda new: new in outdated):
            lookup.keep_contract(contract, root, replace=replace or contract in outdated)
    return Imported(manifests, contracts, root)


@dataclass(frozen=True)
class _Planned:
    """A dataset that may be yet to be built, on which a contract can be tried out."""

    description: Description

    def pin(self, variables: Iterable[str]) -> str:
        return ""


@dataclass(frozen=True)
class Exported:
    """The files that an export wrote."""

    files: list[str]
    left_out: list[str]
    """The names of gated truth that was not asked for."""

    def __str__(self) -> str:
        notes = [f"Gated truth is left out. To include it, name {name}." for name in self.left_out]
        return "\n".join([*(f"Wrote {url}" for url in self.files), *notes])


class SharedFile(bytes):
    """For `Generator.export`: writes a small file that several datasets may have in common."""

    def __call__(self, stream: IO[bytes]) -> None:
        stream.write(self)


@checks_arguments
def export(
    names: str | Sequence[str],
    out: Location,
    root: RootLike = None,
    storage_options: StorageOptions = None,
    *,
    replace: bool = False,
    private_root: Location | None = None,
) -> Exported:
    """Write datasets in the layout that is usual in their field, which their generator knows.

    Args:
        names: One dataset or several. `truth/NAME` includes a dataset's gated truth.
        out: A folder or, for one file, its name, at any URL.
        replace: Overwrite files that exist.

    The other arguments are those of `import_datasets`.

    Returns:
        The `files` that were written, and the gated truth that was `left_out`.

    >>> print(export("ch4-t1-val-v1", "exports"))
    Wrote exports/ch4-t1-val-v1.h5
    """
    out = as_address("out", out)
    context = Context.at(root, storage_options, private_root=private_root)
    writers, left_out = _writers(as_names("names", names), context)
    extension, options = suffix(out).replace(".hdf5", ".h5"), context.options_for(out)
    fitting = [write for key, write in writers.items() if extension and suffix(key) == extension]
    if len(fitting) == 1:
        targets = {out: fitting[0]}
    elif fitting or extension in _FILE_EXTENSIONS:
        gated = f" Name {left_out[0]} to include its gated truth." if left_out else ""
        raise InputError(f"{out} can't hold {', '.join(writers)}. Name a folder.{gated}")
    else:
        targets = {f"{out.rstrip('/')}/{key}": write for key, write in writers.items()}
    for url, write in targets.items():
        folder, key = file_at(url, options)
        if not isinstance(write, SharedFile) or folder.read_if_present(key) != write:
            check_free(url, options, replace=replace)
    for url, write in targets.items():
        with open_file(url, "wb", options) as stream:
            write(stream)
    return Exported([public_url(url) for url in targets], left_out)


def _writers(names: list[str], context: Context) -> tuple[dict[str, Writer], list[str]]:
    """What writes each file of some datasets, and the gated truth that these leave out."""
    datasets = list(dict.fromkeys(name.removeprefix(_TRUTH) for name in names))
    if name := min(contract_files().keys() & datasets, default=""):
        own = ", ".join(lookup.find_contract(name).datasets())
        raise InputError(f"{name} is a contract. Add --predictions, or name its datasets: {own}.")
    ensure(datasets, context)
    writers: dict[str, Writer] = {}
    left_out = []
    for name in datasets:
        dataset = context.dataset(name)
        description, generator = dataset.description, generator_of(dataset.description)
        is_withheld = description.truth_access == "gated" and _TRUTH + name not in names
        held = description.held(truth=False) if is_withheld else description.variables
        left_out += [_TRUTH + name] if is_withheld else []
        files = generator and generator.export(description, {key: dataset[key] for key in held})
        if not files:
            raise InputError(
                f"No installed generator has a layout for {name}. For netCDF, use "
                f"spectrove.open({name!r}).to_netcdf(...)."
            )
        for key, write in files.items():
            if writers.setdefault(key, write) != write:
                raise InputError(f"Two of the datasets would be {key}. Export them apart.")
    return writers, left_out


@checks_arguments
def export_predictions(
    contract: lookup.ContractLike,
    predictions: PredictionsLike,
    out: Location,
    root: RootLike = None,
    storage_options: StorageOptions = None,
    *,
    split: str = "test",
    replace: bool = False,
) -> Exported:
    """Write predictions of records again, in the dataset's order and the contract's units.

    Args:
        contract: A name, a file, a dict or a `BenchmarkContract`.
        predictions: A file at any URL, a DataFrame, a Series, a DataArray or a Dataset.
        out: The new file, whose extension names its format.
        split: The split that they predict.

    The other arguments, and what it returns, are those of `export`.

    >>> import pandas as pd, spectrove
    >>> guesses = pd.Series(30.0, spectrove.load("ch4-t1-v1", "val").ids)
    >>> export_predictions("ch4-t1-v1", guesses, "guesses.nc", split="val").files
    ['guesses.nc']
    """
    out = as_address("out", out)
    context = Context.at(root, storage_options)
    contract = Benchmark(contract, context).prepared(split)
    if not contract.by_record:
        raise InputError(f"{contract.name} predicts a field. Convert its files with xarray.")
    dataset = pins.open_inputs(contract, split, context)
    expected = examples.expected(contract, dataset)
    urls = [predictions] if isinstance(predictions, str | os.PathLike) else []
    with open_predictions(predictions, expected, context.options_for(*urls)) as opened:
        found, _ = in_expected_units(opened, expected)
        step = found.block_rows
        with in_order(found, expected, dataset.name) as rows:
            write_predictions(
                out,
                expected.in_form(found.form(expected)),
                (rows(at, min(at + step, expected.rows)) for at in range(0, expected.rows, step)),
                runtime=found.runtime,
                storage_options=context.options_for(out),
                replace=replace,
            )
    return Exported([public_url(out)], [])
