"""Checking every byte of a root's datasets against their manifests and the catalogs."""

from collections.abc import Iterator, Sequence

import msgspec

from spectrove.catalogs.entries import Entry
from spectrove.catalogs.files import shipped_entries
from spectrove.catalogs.index import listed, store_names
from spectrove.datasets.claims import unfinished_names
from spectrove.datasets.metadata import METADATA, documents
from spectrove.datasets.reader import Shard, Store, StoredDataset
from spectrove.errors import GatedError, IntegrityError, MissingError
from spectrove.io.roots import Root, in_parallel
from spectrove.progress import progress


class Verdict(msgspec.Struct, frozen=True):
    name: str
    ok: bool
    digest: str | None
    faults: list[str]
    truth_checked: bool
    """False where there is no truth store, or it is gated and out of reach."""
    unfinished: bool = False
    """Whether a build or mirror of it is under way, or was cut short."""


def verify(root: Root, names: Sequence[str] = ()) -> list[Verdict]:
    """A verdict on each named dataset; by default on all that the root lists or holds."""
    catalog = listed(root)
    names = [name.removeprefix("truth/") for name in names]  # A dataset's check covers its truth.
    names = names or sorted({entry.dataset for entry in catalog.values()} | set(store_names(root)))
    if not names:
        raise MissingError(f"{root} has no datasets. Build one, or name another root.")
    unfinished = unfinished_names(root)
    return [_verdict(root, name, catalog, name in unfinished) for name in names]


def _verdict(root: Root, name: str, catalog: dict[str, Entry], unfinished: bool) -> Verdict:
    faults, stores = [], []
    try:
        split = StoredDataset(root, name)
        stores.append(split.public)
        if split.public.manifest.truth_digest:
            stores.append(split.truth)
    except GatedError:
        pass
    except (IntegrityError, MissingError) as error:
        faults.append(str(error))
    if stores and name not in catalog:
        faults.append(f"The catalog lacks {name}. Run its build again to mend that.")
    if unfinished:  # The catalog is written after a replacement, so it may list either version.
        catalog = {}
    for store in stores:
        faults += [*_digest_faults(store, catalog), *_metadata_faults(store), *_shard_faults(store)]
    digest = stores[0].manifest.digest if stores else None
    return Verdict(name, not faults, digest, faults, len(stores) == 2, unfinished)


def _digest_faults(store: Store, catalog: dict[str, Entry]) -> Iterator[str]:
    name = store.manifest.key.removesuffix(".zarr")
    for origin, entries in (("root's", catalog), ("shipped", shipped_entries())):
        if name in entries and entries[name].digest != store.manifest.digest:
            yield (
                f"{name} has the digest {store.manifest.digest[:12]}, where the {origin} catalog "
                f"lists {entries[name].digest[:12]}. Build it again with --replace, or give a "
                "recipe of your own a name of its own."
            )


def _metadata_faults(store: Store) -> Iterator[str]:
    """Our reader needs only the manifest, but stock readers trust the rest of the metadata."""
    for name, expected in documents(store.manifest).items():
        key = f"{store.key}/{name}"
        if store.root.read_if_present(key) != expected:
            finding = "is missing or was changed" if name != METADATA else "was changed"
            yield f"{store.root}/{key} {finding}. Build it again with --replace."


def _shard_faults(store: Store) -> list[str]:
    shards = store.shards()
    with progress(store.manifest.key, len(shards), "shard") as advance:

        def fault(shard: Shard) -> str | None:
            found = shard.fault()
            advance(1)
            return found

        return list(filter(None, in_parallel(fault, shards, store.root)))
