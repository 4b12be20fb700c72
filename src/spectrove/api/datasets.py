"""`spectrove.open`, `spectrove.build` and `spectrove.verify`."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload

from spectrove.building import recipes
from spectrove.building.builder import build_source
from spectrove.building.clusters import connected
from spectrove.building.on_demand import computed_arrays
from spectrove.building.recipes import RecipeLike
from spectrove.catalogs import verification
from spectrove.datasets.context import Context, RootLike
from spectrove.datasets.manifest import Manifest
from spectrove.errors import MissingError, as_address, as_names, whole_number
from spectrove.io.addresses import Location, StorageOptions, is_file_name

if TYPE_CHECKING:
    import xarray as xr


def open(
    name: RecipeLike,
    root: RootLike = None,
    storage_options: StorageOptions = None,
    *,
    truth: bool = False,
    **places: Any,
) -> "xr.Dataset":
    """A dataset as a lazy `xarray.Dataset`, checked against its hashes as it is read.

    A recipe, or a shipped dataset that the default root lacks, is computed on demand.

    Args:
        name: A dataset's name, a recipe file, or a dict of a recipe's keys.
        root: Any fsspec URL; by default `$SPECTROVE_ROOT`, else `./data`.
        storage_options: Passed to fsspec.
        truth: Open the truth store: test targets and oracle values.
        **places: `private_root`, `cache` and side files, as for `Benchmark`.

    >>> dict(open("ch4-t1-val-v1").sizes)
    {'record': 500, 'sample': 2000}
    """
    from spectrove.datasets.lazy import lazy_dataset  # It imports xarray and dask.

    context, source = Context.at(root, storage_options, **places), None
    if isinstance(name, str) and name.startswith("truth/"):  # As a catalog lists it.
        name, truth = name.removeprefix("truth/"), True
    is_recipe = not isinstance(name, str | os.PathLike) or is_file_name(name)
    if is_recipe or context.side_files:
        (source,) = recipes.sources([name], context)
    name = source.description.name if source else str(name)
    if is_recipe or (context.root.is_default and not context.has(name)):
        source = source or recipes.source(name, context)
        if not (arrays := computed_arrays(source, truth=truth)):
            raise MissingError(f"{name} has no truth store: its public store holds it all.")
        return lazy_dataset(source.description, arrays)
    dataset = context.dataset(name)
    return lazy_dataset(dataset.description, (dataset.truth if truth else dataset.public).arrays)


@overload
def build(name_or_recipe: RecipeLike, *arguments: Any, **options: Any) -> Manifest: ...
@overload
def build(name_or_recipe: list[RecipeLike], *arguments: Any, **options: Any) -> list[Manifest]: ...
def build(
    name_or_recipe: RecipeLike | list[RecipeLike],
    root: RootLike = None,
    storage_options: StorageOptions = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: Location | None = None,
    replace: bool = False,
    chunk_rows: int | None = None,
    shard_rows: int | None = None,
    **places: Any,
) -> Manifest | list[Manifest]:
    """Write a dataset into a root, on the current dask client if there is one, else on threads.

    A dataset that is there is left as it is, and an interrupted build goes on where it stopped.

    Args:
        name_or_recipe: A shipped dataset's name, a recipe file, or a dict of a recipe's keys. Of a
            list of these, every recipe is checked before the first is built.
        root: Any writable fsspec URL; by default `$SPECTROVE_ROOT`, else `./data`.
        storage_options: Passed to fsspec, for the root. With a local root, they are for the
            addresses of the recipe and its side files.
        workers: How many threads, or jobs of a `cluster`; by default one a core, and one to spare.
        scheduler: The address of a dask scheduler to run on.
        cluster: A file that describes a dask-jobqueue cluster to start.
        replace: Build anew, and overwrite a dataset of the same name once that has succeeded.
        chunk_rows: The least rows in a chunk, a power of two. It changes no digest.
        shard_rows: The rows in a shard, a power of two. It changes no digest.
        **places: `private_root` and side files, as for `Benchmark`.

    Returns:
        The manifest, with the `digest` and the `description`; for a list, one for each.

    >>> build("ch4-t1-val-v1", root="data").description.records
    500
    """
    sizes = {"workers": workers, "chunk_rows": chunk_rows, "shard_rows": shard_rows}
    sizes = {key: whole_number(key, size, 1) for key, size in sizes.items() if size is not None}
    context = Context.at(root, storage_options, **places)
    listed = name_or_recipe if isinstance(name_or_recipe, list) else [name_or_recipe]
    sources = recipes.sources(listed, context)
    with connected(scheduler, as_address("cluster", cluster) if cluster else None, workers):
        manifests = [
            build_source(source, context.root, replace=replace, **sizes) for source in sources
        ]
    context.forget()
    return manifests if isinstance(name_or_recipe, list) else manifests[0]


def verify(
    names: Sequence[str] | str = (),
    root: RootLike = None,
    storage_options: StorageOptions = None,
    **places: Any,
) -> list[verification.DatasetCheck]:
    """Check every byte of some of a root's datasets, or of all, against their digests.

    Returns:
        For each dataset its `name`, whether it is `ok`, and any `faults`.

    >>> _ = build("ch4-t1-val-v1", root="data")
    >>> [verdict.ok for verdict in verify("ch4-t1-val-v1", root="data")]
    [True]
    """
    context = Context.at(root, storage_options, **places)
    return verification.verify(context.root, as_names("names", names))
