"""Choosing the variables, the buffer and the order of batches for training."""

import inspect
from collections.abc import Mapping, Sequence

from spectrove.benchmark.endless import EndlessBatches, FreshRecords
from spectrove.datasets.array import Array
from spectrove.datasets.batching import Batches, StoredBatches, loader_worker
from spectrove.datasets.manifest import power_of_two_below
from spectrove.datasets.ordering import EpochOrder, Share
from spectrove.datasets.reader import StoredDataset
from spectrove.errors import (
    InputError,
    as_names,
    checks_arguments,
    first_few,
    suggest,
    whole_number,
)

_BUFFER_BYTES = 64 << 20
_MOST_BUFFER_ROWS = 1 << 18


@checks_arguments
def batches_of(
    readable: StoredDataset | Mapping[str, StoredDataset] | FreshRecords,
    batch_size: int,
    *,
    shuffle: bool = True,
    seed: int = 0,
    variables: Sequence[str] | str | None = None,
    drop_last: bool = False,
    rank: int = 0,
    world_size: int = 1,
    worker: int = 0,
    num_workers: int | None = None,
    epoch: int = 0,
    start: int = 0,
    buffer_rows: int | None = None,
    **unknown: object,
) -> Batches:
    """`spectrove.batches` of a dataset, variables with the dataset of each, or fresh records."""
    for option in unknown:
        known = inspect.getfullargspec(inspect.unwrap(batches_of)).kwonlyargs
        raise InputError(f"Batches have no option {option!r}. {suggest(option, known)}")
    if loader_worker() and world_size > 1 and num_workers is None:
        raise InputError(
            "Inside a DataLoader's worker, rank= could mean the training process or the worker. "
            "Pass worker= and num_workers= too, or give the DataLoader the batches themselves."
        )
    batch_size, seed = whole_number("batch_size", batch_size, 1), whole_number("seed", seed, 0)
    ranks = _share("rank", rank, "world_size", world_size)
    workers = _share("worker", worker, "num_workers", 1 if num_workers is None else num_workers)
    wanted = None if variables is None else as_names("variables", variables)
    if wanted == []:
        raise InputError("Batches can't be cut from no variables. Name some as variables=.")
    own_part = None if num_workers is None else workers
    position = whole_number("epoch", epoch, 0), whole_number("start", start, 0)
    if isinstance(readable, FreshRecords):
        if not shuffle or drop_last or buffer_rows is not None:
            raise InputError(
                "Endless batches are always full, and their records come as they are drawn. Leave "
                "out shuffle=, drop_last= and buffer_rows=."
            )
        fresh = EndlessBatches(readable, wanted, batch_size, (seed, ranks.index), own_part)
        fresh.set_epoch(*position)
        return fresh
    if isinstance(readable, StoredDataset):  # Its truth is read only if that is asked for.
        usual = readable.public.arrays
        reachable = dict.fromkeys(readable.description.variables, readable)
    else:
        usual, reachable = {name: held[name] for name, held in readable.items()}, dict(readable)
    root = next(iter(reachable.values())).root
    arrays = _chosen(wanted, reachable) if wanted is not None else _along_one_dimension(usual)
    # Sized by more than was chosen, so that the choice of variables doesn't change the order.
    dim = next(iter(arrays.values())).variable.dims[0]
    sized = [array for array in (usual | arrays).values() if array.variable.dims[0] == dim]
    if buffer_rows is None:
        row_bytes = sum(array.row_bytes for array in sized)
        buffer_rows = min(_BUFFER_BYTES // max(row_bytes, 1), _MOST_BUFFER_ROWS) or 1
    largest = max(sized, key=lambda array: array.row_bytes)
    fitting = power_of_two_below(whole_number("buffer_rows", buffer_rows, 1) // 2)
    shard_rows = max(min(largest.shard_rows, fitting), largest.chunk_rows)
    order = EpochOrder(
        len(largest),
        shard_rows,
        buffer_rows,
        batch_size,
        seed if shuffle else None,
        drop_last,
        ranks,
    )
    made = StoredBatches(arrays, order, own_part, root.threads)
    made.set_epoch(*position)
    return made


def _share(index_name: str, index: int, count_name: str, count: int) -> Share:
    share = Share(whole_number(index_name, index, 0), whole_number(count_name, count, 1))
    if share.index >= share.count:
        raise InputError(
            f"{index_name} is {index} and {count_name} is {count}. Count {index_name}s from 0, and "
            f"pass how many there are as {count_name}."
        )
    return share


def _chosen(names: Sequence[str], reachable: Mapping[str, StoredDataset]) -> dict[str, Array]:
    for name in names:
        if name not in reachable:
            raise InputError(f"There is no {name!r} to read here. {suggest(name, reachable)}")
    arrays = {name: reachable[name][name] for name in names}
    _dimension(arrays)
    return arrays


def _along_one_dimension(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """All but the coordinates of other dimensions, such as the wavelengths."""
    data = {name: array for name, array in arrays.items() if array.variable.kind != "coordinate"}
    dim = _dimension(data or arrays)
    return {name: array for name, array in arrays.items() if array.variable.dims[0] == dim}


def _dimension(arrays: Mapping[str, Array]) -> str:
    extents = {(array.variable.dims[0], len(array)) for array in arrays.values()}
    if len(extents) != 1:
        shown = (f"{name} ({len(a)} along {a.variable.dims[0]})" for name, a in arrays.items())
        raise InputError(
            f"Batches can't be cut from {first_few(shown, 8) or 'no variables'}. Pass as "
            "variables= some that share their first dimension."
        )
    return extents.pop()[0]
