"""`spectrove.open` and `spectrove.verify`."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from spectrove.building import recipes
from spectrove.building.recipes import RecipeLike
from spectrove.catalogs import verification
from spectrove.datasets.array import computed_arrays
from spectrove.datasets.context import Context, RootLike
from spectrove.errors import MissingError, as_names, checks_arguments
from spectrove.io.addresses import StorageOptions, is_file_name

if TYPE_CHECKING:
    import xarray as xr


@checks_arguments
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


def verify(
    names: Sequence[str] | str = (),
    root: RootLike = None,
    storage_options: StorageOptions = None,
    **places: Any,
) -> list[verification.DatasetCheck]:
    """Check every byte of some of a root's datasets, or of all, against their digests.

    Returns:
        For each dataset its `name`, whether it is `ok`, and any `faults`.

    >>> import spectrove
    >>> _ = spectrove.build("ch4-t1-val-v1", root="data")
    >>> [dataset.ok for dataset in verify("ch4-t1-val-v1", root="data")]
    [True]
    """
    context = Context.at(root, storage_options, **places)
    return verification.verify(context.root, as_names("names", names))
