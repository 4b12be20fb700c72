"""`spectrove.batches`."""

import operator
import os
from collections.abc import Mapping, Sequence

from spectrove.building import recipes
from spectrove.building.missing import ensure
from spectrove.errors import InputError, first_few, suggest
from spectrove.scoring.contract import BenchmarkContract
from spectrove.scoring.examples import allowed
from spectrove.scoring.lookup import ContractLike, shipped_contracts
from spectrove.store.array import Array
from spectrove.store.batching import Batches, loader_worker
from spectrove.store.hashing import power_of_two_below
from spectrove.store.ordering import Order, Share
from spectrove.store.reader import Split
from spectrove.store.root import Location, Root, StorageOptions, is_file_name

_BUFFER_BYTES = 64 << 20
_MOST_BUFFER_ROWS = 1 << 18


def batches(
    name: ContractLike,
    batch_size: int,
    shuffle: bool = True,
    seed: int = 0,
    variables: Sequence[str] | str | None = None,
    root: Location | Root | None = None,
    storage_options: StorageOptions = None,
    *,
    split: str | None = None,
    drop_last: bool = False,
    rank: int = 0,
    world_size: int = 1,
    worker: int = 0,
    num_workers: int | None = None,
    epoch: int = 0,
    start: int = 0,
    buffer_rows: int | None = None,
    cache: Location | None = None,
) -> Batches:
    """Batches for training, as dicts of NumPy arrays. Each loop over the result is an epoch.

    Args:
        name: A dataset, or with `split` a contract, of which just what its rules allow is read.
        batch_size: The rows in a batch.
        shuffle: Shuffle shards, and then rows within a buffer, in a new order each epoch.
            Otherwise workers take turns, so that a `DataLoader` gives the stored order.
        seed: With the epoch, it settles the order. Give every rank the same.
        variables: What to read; by default all that runs along the records.
        root: Any fsspec URL; by default `$SPECTROVE_ROOT`, else `./data`.
        storage_options: Passed to fsspec.
        split: The contract's split.
        drop_last: Leave out the rows that would make a short batch.
        rank: Which of `world_size` training processes this is.
        world_size: How many processes share each epoch.
        worker: Which of a rank's `num_workers` readers this is.
        num_workers: How many readers share a rank's part. A `DataLoader`'s are found unasked.
        epoch: The number of the first epoch.
        start: How many of its batches this rank has had already.
        buffer_rows: The rows that are shuffled together; by default about 64 MB.
        cache: A folder that keeps what is read from a remote root.
    """
    if loader_worker() and world_size > 1 and num_workers is None:
        raise InputError(
            "Inside a DataLoader's worker, rank= could mean the training process or the worker. "
            "Pass worker= and num_workers= too, or give the DataLoader the batches themselves."
        )
    batch_size, seed = _whole("batch_size", batch_size, 1), _whole("seed", seed, 0)
    ranks = _share("rank", rank, "world_size", world_size)
    workers = _share("worker", worker, "num_workers", 1 if num_workers is None else num_workers)
    root = Root.at(root, storage_options, cache=cache)
    wanted = [variables] if isinstance(variables, str) else variables
    usual, reachable = _variables(name, split, root)
    arrays = _chosen(wanted, reachable) if wanted is not None else _along_one_dimension(usual)
    # Sized by more than was chosen, so that the choice of variables doesn't change the order.
    dim = next(iter(arrays.values())).variable.dims[0]
    sized = [each for each in (usual | arrays).values() if each.variable.dims[0] == dim]
    if buffer_rows is None:
        row_bytes = sum(each.row_bytes for each in sized)
        buffer_rows = min(_BUFFER_BYTES // max(row_bytes, 1), _MOST_BUFFER_ROWS) or 1
    largest = max(sized, key=lambda each: each.row_bytes)
    fitting = power_of_two_below(_whole("buffer_rows", buffer_rows, 1) // 2)
    shard_rows = max(min(largest.shard_rows, fitting), largest.chunk_rows)
    order = Order(
        len(largest), shard_rows, buffer_rows, batch_size, shuffle, seed, drop_last, ranks
    )
    made = Batches(arrays, order, None if num_workers is None else workers, root.threads)
    made.set_epoch(_whole("epoch", epoch, 0), _whole("start", start, 0))
    return made


def _whole(name: str, value: int, least: int) -> int:
    if not hasattr(value, "__index__") or value < least:
        raise InputError(f"{name} is {value!r}. Use a whole number, {least} or more.")
    return operator.index(value)


def _share(index_name: str, index: int, count_name: str, count: int) -> Share:
    share = Share(_whole(index_name, index, 0), _whole(count_name, count, 1))
    if share.index >= share.count:
        raise InputError(
            f"{index_name} is {index} and {count_name} is {count}. Count {index_name}s from 0, and "
            f"pass how many there are as {count_name}."
        )
    return share


def _variables(
    name: ContractLike, split: str | None, root: Root
) -> tuple[dict[str, Array], Mapping[str, Split]]:
    """What a batch holds by default, and where to find all that may be asked for."""
    if split is not None:
        from spectrove.api.scores import prepare

        found = allowed(prepare(name, root, (split,)), split, root)
        return {variable: dataset[variable] for variable, dataset in found.items()}, found
    if isinstance(name, BenchmarkContract) or (
        name in shipped_contracts() and name not in recipes.shipped_recipes()
    ):
        raise InputError("Batches of a contract need its split. Pass split='train', for one.")
    if is_file_name(name):
        raise InputError(
            f"{name} is a file. For a contract, pass split= too. For a recipe, build it with "
            "spectrove.build, and pass the dataset's name."
        )
    ensure([os.fspath(name)], root)
    dataset = Split(root, os.fspath(name))
    return dataset.public.arrays, dict.fromkeys(dataset.description.variables, dataset)


def _chosen(names: Sequence[str], reachable: Mapping[str, Split]) -> dict[str, Array]:
    for name in names:
        if name not in reachable:
            raise InputError(f"There is no {name!r} to read here. {suggest(name, reachable)}")
    arrays = {name: reachable[name][name] for name in names}
    _dimension(arrays)
    return arrays


def _along_one_dimension(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """All but the coordinates of other dimensions, such as the wavelengths."""
    data = {name: each for name, each in arrays.items() if each.variable.kind != "coordinate"}
    dim = _dimension(data or arrays)
    return {name: each for name, each in arrays.items() if each.variable.dims[0] == dim}


def _dimension(arrays: Mapping[str, Array]) -> str:
    extents = {(each.variable.dims[0], len(each)) for each in arrays.values()}
    if len(extents) != 1:
        shown = (f"{name} ({len(a)} along {a.variable.dims[0]})" for name, a in arrays.items())
        raise InputError(
            f"Batches can't be cut from {first_few(shown, 8) or 'no variables'}. Pass as "
            "variables= some that share their first dimension."
        )
    return extents.pop()[0]
