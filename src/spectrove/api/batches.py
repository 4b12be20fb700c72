"""`spectrove.batches`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from spectrove import plugins, shipped
from spectrove.benchmark import Benchmark
from spectrove.benchmark.endless import fresh_records, is_recipe
from spectrove.benchmark.training import batches_of
from spectrove.building.recipes import ensure
from spectrove.contracts.lookup import ContractLike
from spectrove.datasets.batching import Batches
from spectrove.datasets.context import Context, RootLike
from spectrove.errors import InputError, checks_arguments
from spectrove.io.addresses import Location, StorageOptions


@checks_arguments
def batches(
    name: ContractLike,
    batch_size: int,
    shuffle: bool = True,
    seed: int = 0,
    variables: Sequence[str] | str | None = None,
    root: RootLike = None,
    storage_options: StorageOptions = None,
    *,
    split: str | None = None,
    endless: bool | None = None,
    cache: Location | None = None,
    **options: Any,
) -> Batches:
    """Batches for training, as dicts of NumPy arrays. Each loop over the result is an epoch.

    Args:
        name: A dataset, or with `split` a contract, of which just what its rules allow is read.
            A recipe, as a file or a dict, gives `endless` batches.
        batch_size: The rows in a batch.
        shuffle: Shuffle shards, and then rows within a buffer, in a new order each epoch.
            Otherwise workers take turns, so that a `DataLoader` gives the stored order.
        seed: With the epoch, it settles the order or the endless records. Give every rank the same.
        variables: What to read; by default all that runs along the records.
        root: Any fsspec URL; by default `$SPECTROVE_ROOT`, else `./data`.
        storage_options: Passed to fsspec.
        split: The contract's split.
        endless: Generate new records like those of the dataset or of the train split, and store
            nothing. A loop then never ends. Side files are taken as for `Benchmark`.
        drop_last: Leave out the rows that would make a short batch.
        rank: Which of `world_size` training processes this is.
        world_size: How many processes share each epoch.
        worker: Which of a rank's `num_workers` readers this is.
        num_workers: How many readers share a rank's part. A `DataLoader`'s are found unasked.
        epoch: The number of the first epoch.
        start: How many of its batches this rank has had already.
        buffer_rows: The rows that are shuffled together; by default about 64 MB.
        cache: A folder that keeps what is read from a remote root.

    Returns:
        An iterable that a PyTorch `DataLoader` also takes.

    >>> next(iter(batches("ch4-t1-v1", 64, split="val")))["raw_scan"].shape
    (64, 2000)
    >>> next(batches("ch4-t1-v1", 9000, split="train", endless=True))["raw_scan"].shape
    (9000, 2000)
    """
    has_recipe = split is None and is_recipe(name)
    endless = has_recipe if endless is None else endless
    kinds = options.keys() & plugins.names("side_files") if endless else ()
    context = Context.at(root, storage_options, cache=cache, **{k: options.pop(k) for k in kinds})
    options |= {"shuffle": shuffle, "seed": seed, "variables": variables}
    if split is not None:
        return Benchmark(name, context).batches(split, batch_size, endless=endless, **options)
    if not isinstance(name, str | os.PathLike | Mapping) or str(name) in shipped.contract_files():
        raise InputError("Name a dataset, or give a contract with its split, as in split='train'.")
    if endless:
        return batches_of(fresh_records(name, context), batch_size, **options)
    if has_recipe:
        raise InputError("A recipe gives endless batches. For others, build it and pass its name.")
    ensure([str(name)], context)
    return batches_of(context.dataset(str(name)), batch_size, **options)
