"""The places and options that a piece of work needs, in one object."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from spectrove import plugins
from spectrove.datasets.manifest import store_key
from spectrove.datasets.metadata import METADATA
from spectrove.errors import InputError, check_types, suggest
from spectrove.io.addresses import Location, StorageOptions, local_path
from spectrove.io.roots import Root, options_for, root_at

if TYPE_CHECKING:
    from spectrove.datasets.reader import StoredDataset

RootLike: TypeAlias = "Location | Root | Context | None"
"""A root's path or URL. `None` is `$SPECTROVE_ROOT`, else `./data`."""


@dataclass(frozen=True, eq=False)
class Context:
    """Where datasets and registered contracts are, and what it takes to read or generate them.

    It remembers each dataset that it opens, so that a manifest is read only once.
    """

    root: Root
    """With its private root and its cache."""
    storage_options: StorageOptions = field(default=None, repr=False)
    registry: Location | None = field(default=None, repr=False)
    """Where contracts are registered, if not at `$SPECTROVE_REGISTRY` or in the root."""
    side_files: Mapping[str, tuple[str, ...]] = field(default_factory=dict, repr=False)
    """By kind, the addresses of files that a generator reads beside its recipe."""
    opened: dict[str, "StoredDataset"] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def at(
        cls,
        root: RootLike = None,
        storage_options: StorageOptions = None,
        *,
        private_root: Location | Root | None = None,
        cache: Location | None = None,
        registry: Location | None = None,
        **side_files: Any,
    ) -> "Context":
        """A context from the arguments of a public function, whose types are checked here."""
        if isinstance(root, Context):
            return root
        places = {"root": root, "private_root": private_root, "cache": cache, "registry": registry}
        check_types(str | os.PathLike | Root | None, "a path or a URL", **places)
        check_types(Mapping | None, "a dict of fsspec's options", storage_options=storage_options)
        files = {kind: _addresses(kind, given) for kind, given in side_files.items()}
        return cls(
            root_at(root, storage_options, private=private_root, cache=cache),
            storage_options,
            registry,
            {kind: addresses for kind, addresses in files.items() if addresses},
        )

    def dataset(self, name: str) -> "StoredDataset":
        """A dataset in the root. Raises `MissingError`."""
        if name not in self.opened:
            from spectrove.datasets.reader import StoredDataset  # It imports NumPy.

            self.opened[name] = StoredDataset(self.root, name)
        return self.opened[name]

    def has(self, name: str) -> bool:
        """Whether the root holds a complete dataset of that name."""
        return name in self.opened or self.root.exists(f"{store_key(name)}/{METADATA}")

    def forget(self) -> None:
        """Read manifests again from now on, since datasets may have been replaced or removed."""
        self.opened.clear()

    def options_for(self, *urls: Location) -> StorageOptions:
        """The storage options that are meant for all of these files, if any are."""
        remote = [url for url in urls if not local_path(url)]
        meant = [options_for(url, self.root, self.storage_options) for url in remote]
        return meant[0] if meant and all(meant) else None


def _addresses(kind: str, given: object) -> tuple[str, ...]:
    if kind not in plugins.built_in("side_files") and kind not in plugins.names("side_files"):
        known = ["storage_options", "private_root", "cache", "registry"]
        remedy = suggest(kind, known + plugins.names("side_files"))
        raise InputError(f"{kind}= is no argument here, and no kind of side file. {remedy}")
    listed: Any = given if isinstance(given, list | tuple) else [] if given is None else [given]
    for address in listed:
        check_types(str | os.PathLike, "a file's path or URL, or a list of them", **{kind: address})
    return tuple(os.fspath(address) for address in listed)
