"""`spectrove.build`."""

from typing import Any, overload

from spectrove.building import recipes
from spectrove.building.builder import build_source
from spectrove.building.clusters import connected
from spectrove.building.recipes import RecipeLike
from spectrove.datasets.context import Context, RootLike
from spectrove.datasets.manifest import Manifest
from spectrove.errors import as_address, checks_arguments, whole_number
from spectrove.io.addresses import Location, StorageOptions


@overload
def build(name_or_recipe: RecipeLike, *arguments: Any, **options: Any) -> Manifest: ...
@overload
def build(name_or_recipe: list[RecipeLike], *arguments: Any, **options: Any) -> list[Manifest]: ...
@checks_arguments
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
