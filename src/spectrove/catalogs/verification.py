"""Checking every byte of a root's datasets against their manifests and the catalogs."""

from collections.abc import Iterator, Sequence

import msgspec

from spectrove.catalogs.entries import CatalogEntry, shipped_entries
from spectrove.catalogs.index import listed, store_names
from spectrove.datasets.manifest import TRUTH
from spectrove.datasets.metadata import METADATA
from spectrove.datasets.reader import Store, StoredDataset
from spectrove.datasets.staging import unfinished_names
from spectrove.errors import GatedError, IntegrityError, MissingError
from spectrove.io.roots import Root, in_parallel
from spectrove.progress import progress


class DatasetCheck(msgspec.Struct, frozen=True):
    """What `spectrove.verify` found of one dataset."""

    name: str
    ok: bool
    digest: str | None
    faults: list[str]
    truth_checked: bool
    """False where there is no truth store, or it is gated and out of reach."""
    unfinished: bool = False
    """Whether a build or mirror of it is under way, or was cut short."""


def verify(root: Root, names: Sequence[str] = ()) -> list[DatasetCheck]:
    """Check each named dataset; by default all that the root lists or holds."""
    catalog = listed(root)
    names = [name.removeprefix(TRUTH) for name in names]  # A dataset's check covers its truth.
    names = names or sorted({entry.dataset for entry in catalog.values()} | set(store_names(root)))
    if not names:
        raise MissingError(f"{root} has no datasets. Build one, or name another root.")
    unfinished = unfinished_names(root)
    return [_check(root, name, catalog, name in unfinished) for name in names]


def _check(
    root: Root, name: str, catalog: dict[str, CatalogEntry], unfinished: bool
) -> DatasetCheck:
    faults, stores = [], []
    try:
        stores.append((dataset := StoredDataset(root, name)).public)
        if dataset.public.manifest.truth_digest:
            stores.append(dataset.truth)
    except GatedError:
        pass
    except (IntegrityError, MissingError) as error:
        faults.append(str(error))
    if stores and name not in catalog:
        faults.append(f"The catalog lacks {name}. Run its build again to mend that.")
    for store in stores:
        # The catalog is written after a replacement, so until then it may list either version.
        faults += _faults(store, {} if unfinished else catalog)
    digest = stores[0].manifest.digest if stores else None
    return DatasetCheck(name, not faults, digest, faults, len(stores) == 2, unfinished)


def _faults(store: Store, catalog: dict[str, CatalogEntry]) -> Iterator[str]:
    name, shards = store.manifest.name, list(store.shards)
    for origin, entries in (("root's", catalog), ("shipped", shipped_entries())):
        if name in entries and entries[name].digest != store.manifest.digest:
            yield (
                f"{name} has the digest {store.manifest.digest[:12]}, where the {origin} catalog "
                f"lists {entries[name].digest[:12]}. Build it again with --replace, or give a "
                "recipe of your own a name of its own."
            )
    for key in store.changed_metadata():
        finding = "was changed" if key == f"{store.key}/{METADATA}" else "is missing or was changed"
        yield f"{store.root}/{key} {finding}. Build it again with --replace."
    with progress(store.manifest.key, len(shards), "shard") as advance:

        def fault(shard: str) -> str | None:
            found = store.fault(shard)
            advance(1)
            return found

        yield from filter(None, in_parallel(fault, shards, store.root))
