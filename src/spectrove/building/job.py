"""How a dataset is cut into chunks, shards and tasks, and the work of one such task."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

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
from spectrove.errors import InputError, IntegrityError, StorageError, wrong_type
from spectrove.io.roots import Root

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
    description: Description
    layouts: dict[str, ShardLayout]
    constants: frozenset[str]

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
        groups: dict[tuple[str, str], list[str]] = {}
        for name, variable in description.variables.items():
            group = (variable.dims[0], name if name in constants else "")  # A constant is alone.
            groups.setdefault(group, []).append(name)
        layouts = {}
        for (dim, constant), names in groups.items():
            rows = description.sizes[dim]
            row_bytes = max(sum(map(description.row_bytes, names)), 1)
            chunks = {name: max(run_rows(description, name), chunk_rows or 1) for name in names}
            # Several shards let workers share the build, and readers shuffle.
            spread = max(rows // _FEWEST_SHARDS, _SMALLEST_TASK_BYTES // row_bytes)
            wanted = min(2 * rows if constant else spread, 2 * rows, _TASK_BYTES // row_bytes)
            shard = max(shard_rows or power_of_two_below(wanted), *chunks.values())
            for name, chunk in chunks.items():
                layouts[name] = ShardLayout(chunk_rows=chunk, shard_rows=min(shard, MAX_SHARD_ROWS))
        return cls(description, layouts, frozenset(constants))

    def stored_array(self, name: str, shards: list[str]) -> StoredArray:
        return StoredArray(**msgspec.structs.asdict(self.layouts[name]), shards=tuple(shards))

    def variables(self, task: ShardTask) -> list[str]:
        return [
            name
            for name, variable in self.description.variables.items()
            if task.dim == (None if name in self.constants else variable.dims[0])
        ]

    def tasks(self) -> Iterator[ShardTask]:
        for dim, rows in self.description.sizes.items():
            if names := self.variables(ShardTask(dim)):
                step = self.layouts[names[0]].shard_rows
                for shard, start in enumerate(range(0, rows, step)):
                    yield ShardTask(dim, shard, start, min(start + step, rows))
        if self.constants:
            yield ShardTask(None)


@dataclass(frozen=True)
class TargetStore:
    """A store that is being written."""

    root: Root
    key: str
    variables: list[str]


@dataclass(frozen=True)
class Job:
    """Computes a task's rows, writes them to the targets if any, and returns only their hashes."""

    source: Source
    plan: BuildPlan
    targets: tuple[TargetStore, ...] = ()
    lock: WriteLock | None = None

    def __call__(self, task: ShardTask) -> Hashes:
        if self.lock and self.lock.resumed and (hashes := self._done_before(self.lock, task)):
            return hashes
        if task.dim is None:
            columns = self.source.constants()
        else:
            columns = self.source.rows(task.dim, task.start, task.stop)
        if self.lock:
            self.lock.check()
        hashes = {name: [] for name in self.plan.variables(task)}
        for name, digests in hashes.items():
            codec = ShardCodec(self.plan.description, name, self.plan.layouts[name])
            rows = task.stop - task.start if task.dim else codec.shape[0]
            values = codec.checked(codec.column(columns), rows)
            for shard, start in enumerate(range(0, rows, codec.shard_rows), task.shard):
                content, digest = codec.encode(values[start : start + codec.shard_rows])
                digests.append(digest)
                for target in self.targets:
                    if name in target.variables:
                        target.root.write(f"{target.key}/{codec.key(shard)}", content)
        if self.lock and task.dim:
            # It only saves work, and an identical build may have just cleared the folder.
            with suppress(StorageError):
                checkpoint = msgspec.json.encode(hashes)
                self.lock.place.truth_root.write(_checkpoint_key(self.lock, task), checkpoint)
        return hashes

    def _done_before(self, lock: WriteLock, task: ShardTask) -> Hashes | None:
        """The hashes of an earlier run of this task, if its shards are still sound."""
        checkpoint = lock.place.truth_root.read_if_present(_checkpoint_key(lock, task))
        if checkpoint is None:
            return None
        try:
            hashes = msgspec.json.decode(checkpoint, type=Hashes)
            for target in self.targets:
                for name in hashes.keys() & target.variables:
                    # Only this task's shard is read, so its hash can fill the places before it.
                    stored = self.plan.stored_array(name, hashes[name] * (task.shard + 1))
                    array = Array(target.root, target.key, self.plan.description, name, stored)
                    array.shard_file(task.shard)
        except (IntegrityError, msgspec.DecodeError):
            return None
        return hashes


def _checkpoint_key(lock: WriteLock, task: ShardTask) -> str:
    return f"{lock.folder}{task.dim}-{task.shard}.json"
