"""Importing other people's datasets into a root, and exporting ours in their layouts."""

import functools
import io
import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from operator import itemgetter
from pathlib import PurePosixPath

from msgspec.structs import replace as changed

from spectrove.atmosphere.amlec import importing as amlec
from spectrove.atmosphere.amlec import layout
from spectrove.atmosphere.amlec.exporting import TableExport, Writer
from spectrove.atmosphere.amlec.lut_data import LUT_DATA
from spectrove.benchmark import Benchmark
from spectrove.building import recipes
from spectrove.building.imported_values import check_values
from spectrove.building.missing import ensure
from spectrove.building.together import built_together
from spectrove.catalogs.index import contract_key, store_names
from spectrove.contracts import lookup, pins
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import Carrier, Field, SplitDatasets
from spectrove.datasets.array import Array
from spectrove.datasets.context import Context
from spectrove.datasets.manifest import Manifest
from spectrove.datasets.reader import StoredDataset
from spectrove.datasets.schema import Description, Role, Source, check_name
from spectrove.errors import InputError
from spectrove.gas.spektran.exporting import write_dataset
from spectrove.gas.spektran.importing import RECORDS, spektran_source
from spectrove.io.files import LocalFile, check_free, local_file, suffix
from spectrove.io.hdf5 import open_hdf5
from spectrove.io.roots import (
    Location,
    Root,
    StorageOptions,
    file_at,
    local_path,
    open_file,
    options_for,
    public_url,
)
from spectrove.scoring import examples
from spectrove.scoring.conversion import in_expected_units
from spectrove.scoring.predictions.reading import open_predictions
from spectrove.scoring.predictions.writing import write_predictions
from spectrove.scoring.records import in_order
from spectrove.shipped import contract_files

_HDF5 = (".h5", ".hdf5")
_TRUTH = "truth/"
_THREADS = 2  # Each holds about 100 MB.
_TRAINING_SIZE = 2000


@dataclass(frozen=True)
class Imported:
    manifests: list[Manifest]
    contracts: list[BenchmarkContract]


def import_source(
    url: Location,
    root: Root,
    *,
    name: str | None = None,
    role: Role | None = None,
    replace: bool = False,
    storage_options: StorageOptions = None,
) -> Imported:
    """Make datasets of a SPEKTRAN file, a challenge folder, or one of the challenge's files.

    The challenge's truth also gives its contracts. `name` and `role` are for a SPEKTRAN file.
    All is checked before anything is written, and a failure later on removes what was added.
    """
    with ExitStack() as stack:
        found = _sources(url, name, role, options_for(url, root, storage_options), stack)
        planned = {source.description.name: _Planned(source.description) for source, _ in found}
        drafts = _challenge_contracts(
            planned, root, lambda n: planned.get(n) or StoredDataset(root, n)
        )
        for source, origin in found:
            check_values(source, origin)
        sources, names = [source for source, _ in found], [draft.name for draft in drafts]
        with built_together(sources, names, root, replace=replace, workers=_THREADS) as manifests:
            contracts = _challenge_contracts(planned, root, functools.partial(StoredDataset, root))
            # Those that may be refused come first, so that a refusal follows no overwriting.
            outdated = [replace or _only_train_differs(contract, root) for contract in contracts]
            for overwrite, contract in sorted(
                zip(outdated, contracts, strict=True), key=itemgetter(0)
            ):
                lookup.keep_contract(contract, root, replace=overwrite)
    return Imported(manifests, contracts)


def _sources(
    url: Location, name: str | None, role: Role | None, options: StorageOptions, stack: ExitStack
) -> Sequence[tuple[Source, str]]:
    """Each dataset at `url`, and the file that holds it. They can be read until `stack` closes."""
    path = local_path(url)
    if path.is_file() if path else suffix(url) in _HDF5:
        file = stack.enter_context(local_file(url, options))
        if _is_spektran(file):
            return [(spektran_source(file, _name_for(file, name), role), file.origin)]
        tables = [amlec.file_source(file, url, options, stack)]
    else:
        tables = amlec.folder_sources(url, options, stack)
    if name or role:
        raise InputError("The challenge's tables have fixed names and roles. Leave those out.")
    return [(table, table.origin) for table in tables]


@dataclass(frozen=True)
class _Planned:
    """A dataset that is yet to be built, on which its contracts can be tried out."""

    description: Description

    def pin(self, variables: Iterable[str]) -> str:
        return ""


def _only_train_differs(contract: BenchmarkContract, root: Root) -> bool:
    """Whether the root keeps this contract from before its training table was imported."""
    content = root.read_if_present(contract_key(contract.name))
    kept = BenchmarkContract.parse(content).replace(train=contract.train) if content else None
    return kept == contract


def _is_spektran(file: LocalFile) -> bool:
    if file.kind == "hdf5":
        with open_hdf5(file) as hdf5:
            if found := hdf5.find(RECORDS, LUT_DATA):
                return found == RECORDS
    raise InputError(
        f"{file.origin} is neither a SPEKTRAN dataset (HDF5 with /{RECORDS}) nor a challenge table "
        f"(HDF5 with {LUT_DATA}). Name one of those, or a challenge folder."
    )


def _name_for(file: LocalFile, name: str | None) -> str:
    """A shipped name stands for pinned bytes, so an import never takes one."""
    if name is None:
        stem = re.sub(r"[^A-Za-z0-9._+-]+", "-", PurePosixPath(file.origin).stem).strip("._+-")
        return check_name(f"imported-{stem}" if recipes.shipped_name(stem) else stem or "imported")
    if recipes.shipped_name(name):
        raise InputError(f"{name} is a shipped dataset. Choose another name.")
    return check_name(name)


def _challenge_contracts(
    imported: Collection[str], root: Root, datasets: Callable[[str], pins.Pinnable]
) -> list[BenchmarkContract]:
    """The contracts of each scenario that is being imported, for the tracks that have truth."""
    contracts = []
    for scenario in layout.SCENARIOS:
        tables = [name for name in imported if name.startswith(layout.dataset_name(scenario, ""))]
        for track in layout.TRACKS if tables else ():
            name = layout.dataset_name(scenario, track)
            if name not in tables and not Context(root).has(name):
                continue
            if "radiance" in (description := datasets(name).description).variables:
                contract = _challenge_contract(scenario, track, description)
                train = _training_part(scenario, [*tables, *store_names(root)])
                contracts.append(pins.pinned(contract.replace(train=train), datasets))
    return contracts


def _challenge_contract(scenario: str, track: str, description: Description) -> BenchmarkContract:
    """That of our own tables, with an imported test split."""
    name, code = description.name, f"{scenario.lower()}{layout.TRACKS[track]}"
    if "solar_zenith" not in description.attrs:
        raise InputError(f"{name} has no solar zenith angle, which scores need. Call it PARM2.")
    model = lookup.find_contract(f"rtm-{code}")
    inputs = {
        key: Field(dims=each.dims, units=each.units)
        for key, each in description.variables.items()
        if each.kind == "input"
    }
    return model.replace(
        name=f"amlec-{code}",
        title=f"The AMLEC emulation challenge, track {code.upper()}",
        inputs=(Carrier(kind="records", variables=inputs),),
        metrics=tuple(
            changed(each, solar_zenith=description.attrs["solar_zenith"]) for each in model.metrics
        ),
        test=SplitDatasets(dataset=name),
        baseline_scores={},
    )


def _training_part(scenario: str, names: Iterable[str]) -> SplitDatasets | None:
    """The table whose size is nearest to that on which the challenge fitted its baseline."""
    pattern = layout.dataset_name(scenario, r"train-(\d+)")
    sizes = [int(match[1]) for name in sorted(names) if (match := re.fullmatch(pattern, name))]
    if not sizes:
        return None
    size = min(sizes, key=lambda each: abs(each - _TRAINING_SIZE))
    return SplitDatasets(dataset=layout.dataset_name(scenario, f"train-{size}"))


@dataclass(frozen=True)
class Exported:
    files: list[str]
    left_out: list[str]
    """The names of gated truth that was not asked for."""


def export_datasets(
    names: Sequence[str],
    out: Location,
    root: Root,
    *,
    replace: bool = False,
    storage_options: StorageOptions = None,
) -> Exported:
    """Write datasets to a file or into a folder. `truth/NAME` includes a dataset's gated truth."""
    datasets = list(dict.fromkeys(name.removeprefix(_TRUTH) for name in names))
    if name := min(contract_files().keys() & datasets, default=""):
        own = ", ".join(lookup.find_contract(name).datasets())
        raise InputError(f"{name} is a contract. Add --predictions, or name its datasets: {own}.")
    ensure(datasets, Context(root))
    storage_options = options_for(out, root, storage_options)
    writers: dict[str, Writer] = {}
    left_out = []
    for name in datasets:
        split = StoredDataset(root, name)
        description = split.description
        is_withheld = description.truth_access == "gated" and _TRUTH + name not in names
        held = description.held(truth=False) if is_withheld else description.variables
        left_out += [_TRUTH + name] if is_withheld else []
        for key, write in _files(description, {each: split[each] for each in held}).items():
            if key in writers and not key.endswith("refldb.txt"):
                raise InputError(f"Two of the datasets would be {key}. Export them apart.")
            writers[key] = write
    if extension := _file_extension(out):
        fitting = [write for key, write in writers.items() if suffix(key) == extension]
        if len(fitting) != 1:
            gated = f" Name {left_out[0]} to include its gated truth." if left_out else ""
            raise InputError(
                f"{public_url(out)} can't hold {', '.join(writers)}. Name a folder.{gated}"
            )
        targets = {os.fspath(out): fitting[0]}
    else:
        targets = {f"{os.fspath(out).rstrip('/')}/{key}": each for key, each in writers.items()}
    for url, write in targets.items():
        if not (url.endswith("refldb.txt") and _is_there(url, write, storage_options)):
            check_free(url, storage_options, replace=replace)
    for url, write in targets.items():
        with open_file(url, "wb", storage_options) as stream:
            write(stream)
    return Exported([public_url(url) for url in targets], left_out)


def _files(description: Description, arrays: dict[str, Array]) -> dict[str, Writer]:
    if "scenario" in description.attrs:
        return TableExport(description, arrays).files()
    if "technique" in description.attrs:
        return {f"{description.name}.h5": lambda out: write_dataset(out, description, arrays)}
    raise InputError(
        f"{description.name} holds neither gas spectra nor a look-up table. For netCDF, use "
        f"spectrove.open({description.name!r}).to_netcdf(...)."
    )


def _file_extension(out: Location) -> str | None:
    extension = suffix(out)
    if extension in (".nc", ".zarr", ".parquet"):
        raise InputError(f"Datasets are not exported as {extension}. Name a .h5 file, or a folder.")
    return ".h5" if extension in _HDF5 else extension if extension == ".csv" else None


def _is_there(url: str, write: Writer, storage_options: StorageOptions) -> bool:
    """Whether a small file exists with this content. Two tracks share their surface's."""
    write(content := io.BytesIO())
    folder, key = file_at(url, storage_options)
    return folder.read_if_present(key) == content.getvalue()


def export_predictions(
    contract: str,
    predictions: Location,
    out: Location,
    root: Root,
    *,
    split: str = "test",
    replace: bool = False,
    storage_options: StorageOptions = None,
) -> Exported:
    """Write predictions again, in the dataset's order and in the format that `out` names."""
    rules = Benchmark(contract, root).prepared(split)
    if not rules.by_record:
        raise InputError(f"{rules.name} predicts a field. Convert its files with xarray.")
    dataset = pins.open_inputs(rules, split, Context(root))
    expected = examples.expected(rules, dataset)
    with open_predictions(
        predictions, expected, options_for(predictions, root, storage_options)
    ) as opened:
        found, _ = in_expected_units(opened, expected)
        with in_order(found, expected, dataset.name) as rows:
            starts = range(0, expected.rows, found.block_rows)
            write_predictions(
                out,
                expected,
                (rows(start, min(start + found.block_rows, expected.rows)) for start in starts),
                runtime=found.runtime,
                storage_options=options_for(out, root, storage_options),
                replace=replace,
            )
    return Exported([public_url(out)], [])
