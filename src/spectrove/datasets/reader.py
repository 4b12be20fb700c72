"""Opening a dataset: its public store, and its truth store when that is needed."""

import itertools
from collections.abc import Callable, Iterable
from functools import cached_property, partial

from spectrove.datasets.array import Array
from spectrove.datasets.manifest import Manifest, joint_digest, store_key
from spectrove.datasets.metadata import METADATA, documents, locate
from spectrove.errors import GatedError, InputError, IntegrityError, MissingError, suggest
from spectrove.io.roots import Root


class Store:
    """One Zarr store: at the top of a root, or staged in a `folder` of it.

    `read` is its `zarr.json`, if the caller has read that already.
    """

    def __init__(self, root: Root, manifest: Manifest, folder: str = "", read: bytes = b"") -> None:
        self.root, self.manifest, self.folder = root, manifest, folder
        self._metadata = {METADATA: read} if read else {}
        self.key = folder + manifest.key
        self.arrays = {
            name: Array(root, self.key, manifest.description, name, stored)
            for name, stored in manifest.arrays.items()
        }

    @cached_property
    def shards(self) -> dict[str, Callable[[], bytes]]:
        """By its key within the store, a function that reads and checks each shard's file."""
        return {
            array.key(shard): partial(array.shard_file, shard)
            for name, array in self.arrays.items()
            for shard in range(len(self.manifest.arrays[name].shards))
        }

    def fault(self, shard: str) -> str | None:
        """What is wrong with the shard of that key, if anything."""
        try:
            self.shards[shard]()
        except IntegrityError as error:
            return str(error)
        return None

    def changed_metadata(self) -> list[str]:
        """The keys of the metadata files that are missing or differ from the manifest's.

        Our reader needs only the manifest, but stock readers trust the rest.
        """
        return [
            f"{self.key}/{name}"
            for name, expected in documents(self.manifest).items()
            if (self._metadata.get(name) or self.root.read_if_present(f"{self.key}/{name}"))
            != expected
        ]


class StoredDataset:
    """A dataset in a root. `dataset[variable]` reads from whichever store holds the variable."""

    def __init__(self, root: Root, name: str) -> None:
        if (found := locate(root, store_key(name))) is None:
            raise MissingError(
                f"{root} has no complete dataset {name!r}. Make it with `spectrove build {name} "
                f"--root {root}`, or name another root."
            )
        self.public = Store(root, *found)
        self.root, self.name, self.description = root, name, self.public.manifest.description

    @cached_property
    def truth(self) -> Store:
        """The truth store. Raises `GatedError` if it is in a private root that is out of reach."""
        expected = self.public.manifest.truth_digest
        if expected is None:
            raise MissingError(f"{self.name} has no truth store: its public store holds it all.")
        gated = self.description.is_gated
        key = store_key(self.name, truth=True)
        roots = [self.root, self.root.private] if gated and self.root.has_private else [self.root]
        mismatched = []
        # While a dataset is being replaced, its truth is staged beside its public store.
        for folder, root in itertools.product(dict.fromkeys([self.public.folder, ""]), roots):
            if found := locate(root, key, folder):
                if found[0].digest == expected:
                    return Store(root, *found)
                mismatched.append(root)
        if mismatched and not (gated and self.public.folder):
            raise IntegrityError(
                f"{mismatched[0]}/{key} is not the truth of {self.root}/{store_key(self.name)}. "
                "Build the dataset again with --replace, or mirror it again."
            )
        if gated:
            raise GatedError(
                f"The truth of {self.name} is gated. To be scored against it, send predictions "
                "with `spectrove challenge submit`. If it is yours, pass --private-root."
            )
        raise MissingError(
            f"{self.root} lacks {key}. Make it with `spectrove build {self.name} --root "
            f"{self.root}`, or mirror it."
        )

    def __contains__(self, variable: str) -> bool:
        return variable in self.description.variables

    def __getitem__(self, variable: str) -> Array:
        return self._holder(variable).arrays[variable]

    def _holder(self, variable: str) -> Store:
        if variable not in self:
            remedy = suggest(variable, self.description.variables)
            raise InputError(f"{self.name} has no variable {variable!r}. {remedy}")
        return self.public if variable in self.public.arrays else self.truth

    def pin(self, variables: Iterable[str]) -> str:
        """The digest by which a contract holds just these variables. It reads no values."""
        holders = {name: self._holder(name).manifest for name in variables}
        digests = {name: held.variable_digests()[name] for name, held in holders.items()}
        return joint_digest(digests, max((held.salt for held in holders.values()), default=""))
