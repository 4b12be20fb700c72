"""Searching all that a new challenge would show to everyone for its hidden labels.

`contract check` looks only at a root's datasets and contracts. This looks at every file.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from spectrove.audit.copies import shows_labels, source_hash
from spectrove.audit.open_cuts import has_scores
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.registry import Registry
from spectrove.datasets.metadata import METADATA, locate
from spectrove.datasets.reader import Store, StoredDataset
from spectrove.errors import InputError, IntegrityError, MissingError, SpectroveError
from spectrove.io.files import ZARR_MARKERS
from spectrove.io.roots import Root
from spectrove.io.source_hash import file_hash
from spectrove.scoring.report import Report


def refuse_exposed(
    contract: BenchmarkContract,
    origin: Root,
    public: Root,
    registry: Registry,
    published: Sequence[StoredDataset],
) -> None:
    """Refuse if `public`, or a dataset that is to be `published` there, shows gated labels.

    The contract's datasets and their truth are in `origin`.
    """
    splits = [StoredDataset(origin, name) for name in contract.datasets(*contract.test_splits)]
    hidden = [split.truth for split in splits if split.public.manifest.truth_digest]
    if leaking := {
        split.name
        for split in published
        if any(shows_labels(store, hidden, contract) for store in _open_stores(split))
    }:
        raise InputError(
            f"{contract.name} can't be blind: the challenge would publish its test labels in "
            f"{', '.join(sorted(leaking))}. Use splits that have no records, random streams or "
            "test values in common."
        )
    items = _items(public)
    found = [f"{public}/{key}" for key in items if _has_labels(public, key, hidden, contract)]
    cuts = {PurePosixPath(url).stem for url in found}
    documents = [(public, key) for key in items]
    documents += [(registry.root, key) for key in registry.root.keys(registry.prefix)]
    found += _with_scores(documents, contract, public, cuts)
    if found:
        raise InputError(
            f"{contract.name} can't be blind: its test labels, or scores on all of them, are open "
            f"in {', '.join(sorted(set(found)))}. Remove those, or name a new --root (and "
            "--registry) and give the present one as --from. If others could read them, choose "
            "new test data."
        )


def _open_stores(dataset: StoredDataset) -> list[Store]:
    """The stores of a dataset that go to a public root."""
    is_open = dataset.description.truth_access == "open" and dataset.public.manifest.truth_digest
    return [dataset.public, dataset.truth] if is_open else [dataset.public]


def _items(root: Root) -> set[str]:
    """The Zarr stores at any depth of a root, and the files outside them."""
    keys = root.keys()
    stores = {str(path.parent) for path in map(PurePosixPath, keys) if path.name in ZARR_MARKERS}
    # A listing of all files does not follow links to folders.
    for folder in ("", "truth/"):
        stores |= {folder + name for name in root.children(folder) if name.endswith(".zarr")}
    stores.discard(".")
    return {
        key for key in (*stores, *keys) if stores.isdisjoint(map(str, PurePosixPath(key).parents))
    }


def _has_labels(root: Root, key: str, hidden: list[Store], contract: BenchmarkContract) -> bool:
    """Whether it is a dataset that shows the hidden labels, or the file that they came from."""
    path = PurePosixPath(key)
    name = f"truth/{path.name}" if path.parent.name == "truth" else path.name
    try:
        if found := locate(root, name, key.removesuffix(name)):
            return shows_labels(Store(root, *found), hidden, contract)
    except IntegrityError as error:
        if b"spectrove_manifest" in root.read(f"{key}/{METADATA}"):
            raise InputError(
                f"{root}/{key} was renamed or is damaged, so it can't be searched for the hidden "
                f"labels of {contract.name}. Move it out of the public root."
            ) from error
    sources = set(filter(None, map(source_hash, hidden)))
    with suppress(MissingError):
        return bool(sources) and file_hash(f"{root}/{key}") in sources
    return False


def _with_scores(
    files: Iterable[tuple[Root, str]],
    contract: BenchmarkContract,
    public: Root,
    cuts: Collection[str],
) -> Iterator[str]:
    """The files that are reports on the contract's test data, or contracts with such scores."""
    for root, key in files:
        if not key.endswith((".yaml", ".yml", ".json")) or key.endswith(METADATA):
            continue
        with suppress(SpectroveError):
            report = Report.parse(root.read_if_present(key) or b"", key)
            if report.contract == contract.name and report.split in contract.test_splits:
                yield f"{root}/{key}"
        with suppress(InputError, IntegrityError):
            other = BenchmarkContract.parse(root.read_if_present(key) or b"")
            if has_scores(other, contract, public, cuts):
                yield f"{root}/{key}"
