"""`spectrove.open` and `spectrove.build`."""

import os
from typing import TYPE_CHECKING

from spectrove.building import recipes
from spectrove.building.missing import is_built
from spectrove.errors import InputError, MissingError
from spectrove.store.manifest import Manifest
from spectrove.store.root import Location, Root, StorageOptions, is_file_name

if TYPE_CHECKING:
    import xarray as xr


def open(
    name: Location,
    root: Location | Root | None = None,
    storage_options: StorageOptions = None,
    *,
    truth: bool = False,
    lines: recipes.LineFiles = (),
    cache: Location | None = None,
    private_root: Location | None = None,
) -> "xr.Dataset":
    """A dataset as a lazy `xarray.Dataset`, checked against its hashes as it is read.

    A recipe file, or a shipped dataset that the default root lacks, is computed on demand.

    Args:
        name: A dataset's name, or the path of a recipe.
        root: Any fsspec URL; by default `$SPECTROVE_ROOT`, else `./data`.
        storage_options: Passed to fsspec.
        truth: Open the truth store: test targets and oracle values.
        lines: HITRAN files, for a dataset that is computed from them.
        cache: A folder that keeps what is read from a remote root.
        private_root: Where gated truth is.
    """
    from spectrove.store.lazy import lazy_dataset
    from spectrove.store.reader import Split

    name, root = os.fspath(name), Root.at(root, storage_options, private=private_root, cache=cache)
    if name.startswith("truth/"):  # As a catalog lists it.
        name, truth = name.removeprefix("truth/"), True
    is_recipe = is_file_name(name)
    source = None
    if is_recipe or lines:
        (source,) = recipes.sources([name], lines, root=root, storage_options=storage_options)
        name = source.description.name
    if is_recipe or (root.is_default and not is_built(name, root)):
        from spectrove.building.on_demand import computed_arrays

        source = source or recipes.source(name)
        if not (arrays := computed_arrays(source, truth=truth)):
            raise MissingError(f"{name} has no truth store: its public store holds it all.")
        return lazy_dataset(source.description, arrays)
    split = Split(root, name)
    return lazy_dataset(split.description, (split.truth if truth else split.public).arrays)


def build(
    name_or_recipe: Location,
    root: Location | Root | None = None,
    storage_options: StorageOptions = None,
    *,
    lines: recipes.LineFiles = (),
    workers: int | None = None,
    replace: bool = False,
    chunk_rows: int | None = None,
    shard_rows: int | None = None,
) -> Manifest:
    """Write a dataset into a root, on the current dask client if there is one, else on threads.

    A dataset that is there is left as it is, and an interrupted build goes on where it stopped.

    Args:
        name_or_recipe: A shipped dataset's name, or the path of a recipe.
        root: Any writable fsspec URL; by default `$SPECTROVE_ROOT`, else `./data`.
        storage_options: Passed to fsspec, for the root. With a local root, they are for the
            recipe's URL and those of `lines`.
        lines: HITRAN files, for a recipe that takes its lines from them.
        workers: How many threads; by default one a core, and one to spare.
        replace: Build anew, and overwrite a dataset of the same name once that has succeeded.
        chunk_rows: The least rows in a chunk, a power of two. It changes no digest.
        shard_rows: The rows in a shard, a power of two. It changes no digest.

    Returns:
        The manifest, with the `digest` and the `description`.
    """
    from spectrove.building.builder import build_source

    if workers is not None and workers < 1:
        raise InputError(f"workers is {workers}. Use 1 or more.")
    root = Root.at(root, storage_options)
    (source,) = recipes.sources([name_or_recipe], lines, root=root, storage_options=storage_options)
    return build_source(
        source,
        root,
        replace=replace,
        workers=workers,
        chunk_rows=chunk_rows,
        shard_rows=shard_rows,
    )
