"""Finding hidden labels, and figures of them, in what a new challenge would show to everyone."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

import msgspec
import numpy as np

from spectrove.audit.open_cuts import open_cuts
from spectrove.challenge.marking import blind_splits
from spectrove.errors import InputError, MissingError, SpectroveError
from spectrove.formats.files import ZARR_MARKERS
from spectrove.formats.predictions.interface import RECORD, RECORD_ID
from spectrove.scoring.contract import BenchmarkContract
from spectrove.scoring.registry import Registry
from spectrove.scoring.report import Report
from spectrove.scoring.terms import TRACKS
from spectrove.store.array import Array
from spectrove.store.manifest import Manifest
from spectrove.store.metadata import METADATA
from spectrove.store.reader import Split, Store
from spectrove.store.root import Root

_STREAM = "stream"
_COMPARED_RECORDS = 64


def _open_stores(dataset: Split) -> list[Store]:
    """The stores of a dataset that go to a public root."""
    has_open_truth = (
        dataset.description.truth_access == "open" and dataset.public.manifest.truth_digest
    )
    return [dataset.public, dataset.truth] if has_open_truth else [dataset.public]


def refuse_exposed(
    contract: BenchmarkContract,
    origin: Root,
    public: Root,
    registry: Registry,
    published: Sequence[Split],
) -> None:
    """Refuse if `public`, or a dataset that is to be `published` there, shows gated labels.

    The contract's datasets and their truth are in `origin`.
    """
    splits = [Split(origin, name) for name in contract.datasets(*blind_splits(contract))]
    hidden = [split.truth for split in splits if split.public.manifest.truth_digest]
    leaking = {
        split.name
        for split in published
        if any(_shows(store, truth, contract) for store in _open_stores(split) for truth in hidden)
    }
    if others := {split.name for split in published} - set(contract.datasets()):
        leaking |= others & set(open_cuts(contract, origin, origin))
    if leaking:
        raise InputError(
            f"{contract.name} can't be blind: the challenge would publish its test labels in "
            f"{', '.join(sorted(leaking))}. Use splits that have no records, random streams or "
            "test values in common."
        )
    keys = public.keys()
    found = [f"{public}/{key}" for key in _exposing(contract, hidden, origin, public, keys)]
    # Another version's scores do no harm if its labels are there to compare, and are others.
    cleared = {
        store.removesuffix(".zarr")
        for store in public.children("truth")
        if f"{public}/truth/{store}" not in found
    }
    listings = [(public, keys)]
    if not registry.root.is_within(public):
        listings.append((registry.root, registry.root.keys(registry.prefix)))
    for root, files in listings:
        found += [f"{root}/{key}" for key in files if _has_scores(root, key, contract, cleared)]
    if found:
        raise InputError(
            f"{contract.name} can't be blind: its test labels, or scores on all of them, are open "
            f"in {', '.join(sorted(set(found)))}. Remove those, or name a new --root (and "
            "--registry) and give the present one as --from. If others could read them, choose "
            "new test data."
        )


def _exposing(
    contract: BenchmarkContract, hidden: list[Store], origin: Root, public: Root, keys: list[str]
) -> Iterator[str]:
    """The stores and source files, at any depth of `public`, that hold the hidden labels."""
    groups = {str(path.parent) for path in map(PurePosixPath, keys) if path.name in ZARR_MARKERS}
    # A listing of all files does not follow links to folders.
    groups |= {
        f"{folder}{name}"
        for folder in ("", "truth/")
        for name in public.children(folder)
        if name.endswith(".zarr")
    }
    groups.discard(".")
    outermost = [
        key for key in (*groups, *keys) if groups.isdisjoint(map(str, PurePosixPath(key).parents))
    ]
    sources, roots = {digest for truth in hidden for digest in _sources(truth)}, {""}
    for key in outermost:
        if key in groups and (store := _store_at(public, key)):
            if not store.manifest.truth and key.endswith(f"/{store.key}"):
                roots.add(key.removesuffix(store.key))
            if any(_shows(store, truth, contract) for truth in hidden):
                yield key
        elif sources:
            from spectrove.tasks.reading import file_hash

            with suppress(MissingError):
                if file_hash(f"{public}/{key}") in sources:
                    yield key
    for folder in roots:
        root = Root.at(f"{public}/{folder}") if folder else public
        for name in open_cuts(contract, origin, root):
            truth = f"{folder}truth/{name}.zarr"
            yield from [f"{folder}{name}.zarr", *[truth] * (truth in groups)]


def _store_at(root: Root, key: str) -> Store | None:
    """The store at `key`, even if it was moved or renamed there."""
    with suppress(msgspec.DecodeError, LookupError, TypeError):
        group = msgspec.json.decode(root.read_if_present(f"{key}/{METADATA}") or b"")
        manifest = msgspec.json.decode(group["attributes"]["spectrove_manifest"], type=Manifest)
        store = Store(root, manifest)
        store.arrays = {
            name: Array(root, key, manifest.description, name, stored)
            for name, stored in manifest.arrays.items()
        }
        return store
    return None


def _sources(store: Store) -> set[str]:
    """The hashes of the files from which a store's labels were cut or imported."""
    recipe = store.manifest.description.recipe
    files = recipe.get("files", {}) if recipe.get("importer") == "fields" else {}
    hashes = [files.get(part) for part in ("target", *TRACKS)] + [recipe.get("sha256")]
    return {digest for digest in hashes if isinstance(digest, str)}


def _shows(store: Store, truth: Store, contract: BenchmarkContract) -> bool:
    """Whether an open store holds labels of a hidden one."""
    if not contract.by_record:
        return any(_is_other_cut(store, truth, name) for name in contract.targets)
    streams = [side.arrays[_STREAM] for side in (store, truth) if _STREAM in side.arrays]
    if len(streams) == 2 and np.intersect1d(streams[0].read(), streams[1].read()).size:
        return True
    needed = {*contract.targets, *(metric.label for metric in contract.metrics)}
    labels = [
        name
        for name, array in truth.arrays.items()
        if array.variable.dims[0] == RECORD
        and array.variable.kind != "coordinate"
        and (name in needed or (array.variable.kind == "label" and len(array.shape) > 1))
    ]
    return any(_has_records(store, truth, name) for name in labels if name in store.arrays)


def _is_same(store: Store, truth: Store, name: str) -> bool:
    return store.manifest.variable_digests()[name] == truth.manifest.variable_digests()[name]


def _has_records(store: Store, truth: Store, name: str) -> bool:
    """Whether it has the same measured values, or the same labels under the same ids."""
    if truth.arrays[name].dtype.kind == "f" and _is_same(store, truth, name):
        return True
    if (
        RECORD_ID not in store.arrays
        or store.arrays[name].shape[1:] != truth.arrays[name].shape[1:]
    ):
        return False
    ids = [side.arrays[RECORD_ID].read().astype(str) for side in (store, truth)]
    _, theirs, ours = np.intersect1d(ids[0], ids[1], return_indices=True)
    step = max(1, len(ours) // _COMPARED_RECORDS)
    shown, kept = store.arrays[name].take(theirs[::step]), truth.arrays[name].take(ours[::step])
    return bool(len(ours)) and np.allclose(shown, kept, rtol=1e-6, atol=0, equal_nan=True)


def _is_other_cut(store: Store, truth: Store, name: str) -> bool:
    """Whether it was cut from the same file, and over the test period, on any grid or step."""
    if name not in store.arrays or name not in truth.arrays or "time" not in store.arrays:
        return False
    theirs, ours = store.manifest.description, truth.manifest.description
    is_split_alike = theirs.recipe.get("splitter") == ours.recipe.get("splitter")
    if not _sources(store) & _sources(truth) or (is_split_alike and theirs.role != "test"):
        return _is_same(store, truth, name)
    shown, kept = store.arrays["time"].read(), truth.arrays["time"].read()
    return bool(shown.min() <= kept.max() and kept.min() <= shown.max())


def _has_scores(root: Root, key: str, contract: BenchmarkContract, cleared: set[str]) -> bool:
    """Whether a file is a report on the contract's test data, or a contract with such scores."""
    if not key.endswith((".yaml", ".yml", ".json")) or key.endswith(METADATA):
        return False
    with suppress(SpectroveError):
        report = Report.parse(root.read_if_present(key) or b"", key)
        return report.contract == contract.name and report.split in blind_splits(contract)
    with suppress(SpectroveError):
        other = BenchmarkContract.parse(root.read_if_present(key) or b"")
        scored = other.baseline_scores.keys() & other.parts.keys() & set(blind_splits(other))
        return any(
            theirs.dataset == ours.dataset
            or (
                theirs.dataset not in cleared
                and (other.name == contract.name or theirs.inputs == ours.inputs != "")
            )
            for theirs in (other.parts[split] for split in scored)
            for ours in map(contract.part, blind_splits(contract))
        )
    return False
