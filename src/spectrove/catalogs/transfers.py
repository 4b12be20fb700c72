"""What a root lacks of a store, found by looking at the root itself and not at a log."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from spectrove.datasets.claims import REMEDY
from spectrove.datasets.manifest import Manifest
from spectrove.datasets.metadata import check_vacant, documents, file_names, read_manifest
from spectrove.datasets.reader import Shard, Store
from spectrove.errors import InputError, IntegrityError
from spectrove.io.roots import Root, in_parallel

Copied = Callable[[int | None], object]
"""Told the size of each shard that is copied, and `None` for each that was there."""


@dataclass(frozen=True)
class Transfer:
    """A store that is to be copied into `root`."""

    store: Store
    root: Root
    replacing: bool = False
    """Whether another store of its name has to make way."""
    mending: bool = False
    """Whether it is there, but damaged."""

    @classmethod
    def needed(cls, store: Store, root: Root, *, replace: bool, verify: bool) -> Self | None:
        """`None` if `root` has these values already, in whichever layout and wording."""
        wanted = store.manifest
        try:
            if (found := read_manifest(root, wanted.key)) is None:
                check_vacant(root, wanted.key)
        except IntegrityError:
            if not replace:
                raise IntegrityError(
                    f"{root}/{wanted.key} is damaged, or is no store of spectrove's. {REMEDY}"
                ) from None
            return cls(store, root, replacing=True)
        if found is None:
            return cls(store, root)
        if (found.digest, found.truth_digest) != (wanted.digest, wanted.truth_digest):
            if not replace:
                raise InputError(
                    f"{root}/{wanted.key} holds other data than {store.root}/{wanted.key}. {REMEDY}"
                )
            return cls(store, root, replacing=True)
        is_alike = found.worded_as(wanted.description) == wanted
        if (is_alike or not replace) and _is_whole(Store(root, found), verify):
            return None
        return cls(store, root, replacing=found != wanted, mending=found == wanted)

    @property
    def manifest(self) -> Manifest:
        return self.store.manifest

    def lacking(self, folder: str = "") -> list[Shard]:
        """The shards that the unfinished or damaged copy in `folder` doesn't have in sound form."""
        key = folder + self.manifest.key
        present = self.root.sizes(key)
        copies = Store(self.root, self.manifest, folder).shards()

        def is_there(copy: Shard) -> bool:
            return f"{key}/{copy.key}" in present and copy.fault() is None

        there = in_parallel(is_there, copies, self.root)
        return [shard for shard, found in zip(self.store.shards(), there, strict=True) if not found]


def _is_whole(store: Store, verify: bool) -> bool:
    """A listing shows lost and empty files. Reading shows all damage, and is cheap on disk."""
    key, shards, files = store.manifest.key, store.shards(), documents(store.manifest)
    sizes = store.root.sizes(key)
    if not all(sizes.get(f"{key}/{name}") for name in file_names(store.manifest)):
        return False
    return not (verify or store.root.is_local) or (
        all(
            store.root.read_if_present(f"{key}/{name}") == content
            for name, content in files.items()
        )
        and not any(in_parallel(Shard.fault, shards, store.root))
    )
