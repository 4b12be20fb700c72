"""How a dataset is cut into chunks, shards and tasks, and the work of one such task."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from spectrove.datasets.array import Array
from spectrove.datasets.manifest import (
    MAX_SHARD_ROWS,
    ShardLayout,
    StoredArray,
    power_of_two_below,
    run_rows,
)
from spectrove.datasets.schema import Description, Source
from spectrove.datasets.shards import ShardCodec
from spectrove.datasets.staging import WriteLock
from spectrove.errors import InputError, IntegrityError, SpectroveError, StorageError, wrong_type
from spectrove.io.roots import Root
from spectrove.version import __version__

_TASK_BYTES = 32 << 20
_FEWEST_SHARDS = 8
_SMALLEST_TASK_BYTES = 1 << 18

Hashes = dict[str, list[str]]
"""The hashes of the shards that a task made, by variable."""


@dataclass(frozen=True)
class ShardTask:
    """One shard of every variable that runs along `dim`; with no `dim`, all the constants."""

    dim: str | None
    shard: int = 0
    start: int = 0
    stop: int = 0


@dataclass(frozen=True)
class BuildPlan:
    """The layout of each variable, and the tasks that compute them."""

    description: Description
    layouts: dict[str, ShardLayout]
    variables: dict[str | None, list[str]]
    """The variables of a task, by its `dim`."""

    @classmethod
    def of(
        cls,
        description: Description,
        constants: Collection[str],
        chunk_rows: int | None = None,
        shard_rows: int | None = None,
    ) -> "BuildPlan":
        """Sizes that suit the data, or the given ones where a variable's hashed runs allow."""
        if not isinstance(constants, Collection):
            raise wrong_type("What a generator's `constants` returns", constants, "a dict")
        for size in (chunk_rows, shard_rows):
            if size is not None and (not 0 < size <= MAX_SHARD_ROWS or size.bit_count() != 1):
                raise InputError(
                    f"Chunks and shards can't have {size} rows. Use a power of two, from 1 to "
                    f"{MAX_SHARD_ROWS}."
                )
        by_dim: dict[str | None, list[str]] = {}
        for name, variable in description.variables.items():
            by_dim.setdefault(None if name in constants else variable.dims[0], []).append(name)
        layouts, alone = {}, [[name] for name in by_dim.get(None, ())]
        for names in [*(names for dim, names in by_dim.items() if dim), *alone]:
            rows, constant = description.shape(names[0])[0], names[0] in constants
            row_bytes = max(sum(map(description.row_bytes, names)), 1)
            chunks = {name: max(run_rows(description, name), chunk_rows or 1) for name in names}
            # Several shards let workers share the build, and readers shuffle.
            spread = max(rows // _FEWEST_SHARDS, _SMALLEST_TASK_BYTES // row_bytes)
            wanted = min(2 * rows if constant else spread, 2 * rows, _TASK_BYTES // row_bytes)
            shard = max(shard_rows or power_of_two_below(wanted), *chunks.values())
            for name, chunk in chunks.items():
                layouts[name] = ShardLayout(chunk_rows=chunk, shard_rows=min(shard, MAX_SHARD_ROWS))
        return cls(description, layouts, by_dim)

    def stored_array(self, name: str, shards: list[str]) -> StoredArray:
        return StoredArray(**msgspec.structs.asdict(self.layouts[name]), shards=tuple(shards))

    def tasks(self) -> Iterator[ShardTask]:
        for dim, rows in self.description.sizes.items():
            if dim in self.variables:
                step = self.layouts[self.variables[dim][0]].shard_rows
                for shard, start in enumerate(range(0, rows, step)):
                    yield ShardTask(dim, shard, start, min(start + step, rows))
        if None in self.variables:
            yield ShardTask(None)


@dataclass(frozen=True, repr=False)  # Dask logs failed calls, and a gated recipe is a secret.
class Job:
    """Computes the rows of tasks, writes them to the targets if any, and returns their hashes."""

    source: Source
    plan: BuildPlan
    lock: WriteLock | None = None
    targets: Mapping[bool, tuple[Root, str]] = field(default_factory=dict)
    """The root and key of each store that is being written, with `True` for the truth store."""
    version: str = __version__

    def __call__(self, tasks: Iterable[ShardTask]) -> list[Hashes]:
        if self.version != __version__:
            raise SpectroveError(
                f"A worker has spectrove {__version__}, and this process has {self.version}. "
                "Install one version everywhere."
            )
        return [self._resume_or_compute(task) for task in tasks]

    def _stores_of(self, variable: str) -> list[tuple[Root, str]]:
        held = self.plan.description.held
        return [store for truth, store in self.targets.items() if variable in held(truth=truth)]

    def _resume_or_compute(self, task: ShardTask) -> Hashes:
        if not (self.lock and task.dim):
            return self._compute(task)
        root, key = self.lock.place.truth_root, f"{self.lock.folder}{task.dim}-{task.shard}.json"
        if self.lock.resumed and (checkpoint := root.read_if_present(key)):
            with suppress(IntegrityError, msgspec.DecodeError):
                return self._checked(task, msgspec.json.decode(checkpoint, type=Hashes))
        hashes = self._compute(task)
        # A checkpoint only saves work, and an identical build may have just cleared the folder.
        with suppress(StorageError):
            root.write(key, msgspec.json.encode(hashes))
        return hashes

    def _checked(self, task: ShardTask, hashes: Hashes) -> Hashes:
        """The hashes of an earlier run of a task, once its shards have been found sound."""
        description, arrays = self.plan.description, {}
        for name, digests in hashes.items():
            # Only this task's shard is read, so its hash can fill the places before it.
            stored = self.plan.stored_array(name, digests * (task.shard + 1))
            for root, key in self._stores_of(name):
                arrays[name] = Array(root, key, description, name, stored)
                arrays[name].shard_file(task.shard)
        differs = getattr(self.source, "differs", None)
        if differs and differs(arrays.__getitem__, task.start, task.stop):
            raise InputError(
                f"The unfinished {description.name} held other values than are computed now, so it "
                "is discarded. Run this again to start anew."
            )
        return hashes

    def _compute(self, task: ShardTask) -> Hashes:
        source = self.source
        columns = source.rows(task.dim, task.start, task.stop) if task.dim else source.constants()
        if self.lock:
            self.lock.check()
        hashes: Hashes = {name: [] for name in self.plan.variables[task.dim]}
        for name, digests in hashes.items():
            codec = ShardCodec(self.plan.description, name, self.plan.layouts[name])
            rows = task.stop - task.start if task.dim else codec.shape[0]
            values = codec.checked(codec.column(columns), rows)
            for shard, start in enumerate(range(0, rows, codec.shard_rows), task.shard):
                content, digest = codec.encode(values[start : start + codec.shard_rows])
                digests.append(digest)
                for root, key in self._stores_of(name):
                    root.write(f"{key}/{codec.key(shard)}", content)
        return hashes
