"""Endless batches: a recipe is drawn again and again, each time under a new name and seed."""

import dataclasses
import functools
import os
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, pairwise

import numpy as np

from spectrove.building import pickling, recipes
from spectrove.building.generator import generator_of
from spectrove.contracts import lookup, pins
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.metric_uses import label_variables
from spectrove.datasets.batching import Batches
from spectrove.datasets.context import Context
from spectrove.datasets.manifest import ShardLayout, recipe_hash
from spectrove.datasets.ordering import Share
from spectrove.datasets.schema import Columns, Source
from spectrove.datasets.shards import ShardCodec
from spectrove.documents import content_hash
from spectrove.errors import InputError, SpectroveError, suggest
from spectrove.io.addresses import is_file_name
from spectrove.io.local import LocalRoot

_NEVER_REACHED = 1 << 62
_TASK_SECONDS, _TASK_BYTES = 0.1, 16 << 20
_FIRST_TASKS_A_THREAD = 4


class FreshRecords(pickling.SentWhole):
    """Draws datasets like that of a recipe, or like the dataset of that name."""

    def __init__(self, recipe: recipes.RecipeLike, context: Context) -> None:
        name = str(recipe)  # A shipped dataset needs no store, and side files change it.
        is_shipped = recipes.shipped_among([name]) and (context.side_files or not context.has(name))
        self.is_stored = not (is_shipped or is_recipe(recipe))
        held = context.dataset(name) if self.is_stored else recipes.sources([recipe], context)[0]
        self.like = like = held.description
        if not ((generator := generator_of(like)) and generator.can_reseed(like)):
            raise InputError(
                f"{like.name} has no endless batches: no installed generator can draw it again "
                "from another seed. Read the stored dataset, by its name and without endless=."
            )
        self.dim, self._hash = next(iter(like.sizes)), recipe_hash(like)
        self.allowed = {n: v for n, v in like.variables.items() if v.dims[0] == self.dim}
        self._generator, self._context = generator, dataclasses.replace(context)
        self.draw()  # So that a missing side file is refused now, and not in a worker.

    def draw(self, *numbers: int) -> Source:
        """The dataset of these numbers. Its name and its seed are the halves of their hash."""
        key = content_hash(["endless", self._hash, numbers])
        seed, name = int(key[:32], 16), f"endless-{key[32:]}"
        return self._generator.reseed(self.like.recipe, seed, name, "open", self._context)


def is_recipe(given: object) -> bool:
    """Whether a user gave a dict or a file, and not a dataset's name."""
    is_text = isinstance(given, str | os.PathLike)
    return isinstance(given, Mapping) or (is_text and is_file_name(str(given)))


def fresh_records(recipe: recipes.RecipeLike, context: Context) -> FreshRecords:
    """`FreshRecords`, with the remedy for a contract that was given as a recipe."""
    try:
        return FreshRecords(recipe, context)
    except InputError as refusal:
        try:
            name = lookup.find_contract(recipe, context).name
        except SpectroveError:
            raise refusal from None
        raise InputError(f"{name} is a contract. Pass split= too, as in split='train'.") from None


def fresh_split(contract: BenchmarkContract, split: str, context: Context) -> FreshRecords:
    """Records like those of a contract's train split, with just what its rules allow."""
    part = contract.part(split)
    if split != "train" or part.source != part.dataset:
        raise InputError(
            f"The {split} split of {contract.name} has no endless batches: only a train split that "
            "holds its own inputs has. Leave out endless=."
        )
    fresh = FreshRecords(part.dataset, context)
    if fresh.is_stored:
        pins.open_inputs(contract, split, context)  # The root may hold other data of that name.
    public, labels = fresh.like.held(truth=False), label_variables(contract)
    shown = pins.coordinates(fresh.like) + pins.input_variables(contract, fresh.like) + labels
    fresh.allowed = {n: v for n, v in fresh.allowed.items() if n in shown and n in public}
    return fresh


class EndlessBatches(Batches):
    """Batches cut from the rows of one draw after another.

    A draw follows from the `key` (a seed and a rank), the epoch and its own number. Workers take
    turns, so a loader gives the same batches with any number of them.
    """

    def __init__(
        self,
        records: FreshRecords,
        variables: Sequence[str] | None,
        batch_size: int,
        key: tuple[int, int],
        worker: Share | None,
    ) -> None:
        super().__init__(_NEVER_REACHED, worker, LocalRoot.threads)
        self._records, self._batch_size, self._key = records, batch_size, key
        allowed, layout = records.allowed, ShardLayout(chunk_rows=1, shard_rows=1)
        names = variables or [name for name in allowed if allowed[name].kind != "oracle"]
        for name in set(names) - allowed.keys():
            raise InputError(f"There is no {name!r} to read here. {suggest(name, allowed)}")
        self._codecs = {name: ShardCodec(records.like, name, layout) for name in names}

    def __repr__(self) -> str:
        return f"<endless batches of {self._batch_size:,} rows of {', '.join(self._codecs)}>"

    def __len__(self) -> int:
        # Python, tqdm and PyTorch take a TypeError to mean that a length is unknown.
        raise TypeError("Endless batches have no length. Take some with itertools.islice.")

    def _part(
        self, pool: ThreadPoolExecutor, worker: Share, epoch: int, done: int
    ) -> Iterator[Columns]:
        like, size = self._records.like, self._batch_size
        threads = max(self._threads // worker.count, 1)
        draw = functools.lru_cache(threads)(
            functools.partial(self._records.draw, *self._key, epoch)
        )
        # At first the threads share each batch. While tasks are quick, they get more rows.
        rows = -(-size // (_FIRST_TASKS_A_THREAD * threads))
        most = _TASK_BYTES // sum(map(like.row_bytes, like.variables)) + 1
        groups: deque[list[Future[tuple[list[Columns], int]]]] = deque()
        ahead = 0  # A look at one batch computes no other.
        while True:
            while len(groups) <= ahead:
                # Only a lone reader's batches are consecutive.
                count = max(rows // size, 1) if worker.count == 1 else 1
                first = (worker.index + done * worker.count) * size
                edges = [*range(first, first + count * size, rows), first + count * size]
                groups.append([pool.submit(self._compute, draw, *at) for at in pairwise(edges)])
                done += count
            pieces, proposed = zip(*(task.result() for task in groups.popleft()), strict=True)
            rows = min(max(rows, *proposed), most)
            ahead = min(threads * rows // size + 1, threads)
            joined = {n: np.concatenate([p[n] for p in chain(*pieces)]) for n in self._codecs}
            for row in range(0, len(next(iter(joined.values()))), size):
                yield {name: values[row : row + size] for name, values in joined.items()}

    def _compute(
        self, draw: Callable[[int], Source], start: int, stop: int
    ) -> tuple[list[Columns], int]:
        """Rows of the epoch by draw, checked as in a build, and the rows that a task could take."""
        records, began, pieces = self._records.like.records, time.perf_counter(), []
        for offset in range(start - start % records, stop, records):
            source = draw(offset // records)
            first, last = max(start - offset, 0), min(stop - offset, records)
            given = {name: whole[first:last] for name, whole in source.constants().items()}
            given |= source.rows(self._records.dim, first, last)
            codecs = self._codecs.values()
            pieces.append({c.name: c.checked(c.column(given), last - first) for c in codecs})
        was_quick = time.perf_counter() - began < _TASK_SECONDS
        return pieces, 2 * (stop - start) if was_quick else 1
