"""The work of one task: compute a shard's rows, write them, and return only their hashes."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from spectrove.building.plan import BuildPlan, Task
from spectrove.datasets.array import Array
from spectrove.datasets.claims import Claim
from spectrove.datasets.manifest import StoredArray
from spectrove.datasets.schema import Source
from spectrove.datasets.shards import ShardCodec
from spectrove.errors import IntegrityError, StorageError
from spectrove.io.roots import Root

Hashes = dict[str, list[str]]
"""The hashes of the shards that a task made, by variable."""


@dataclass(frozen=True)
class Target:
    """A store that is being written."""

    root: Root
    key: str
    variables: list[str]


@dataclass(frozen=True)
class Job:
    """With no targets and no claim, a job only hashes."""

    source: Source
    plan: BuildPlan
    targets: tuple[Target, ...] = ()
    claim: Claim | None = None

    def __call__(self, task: Task) -> Hashes:
        if self.claim and self.claim.resumed and (hashes := self._done_before(self.claim, task)):
            return hashes
        if task.dim is None:
            columns = self.source.constants()
        else:
            columns = self.source.rows(task.dim, task.start, task.stop)
        if self.claim:
            self.claim.check()
        hashes = {name: [] for name in self.plan.variables(task)}
        for codec, shard, values in self._shards(task, columns):
            content, digest = codec.encode(values)
            hashes[codec.name].append(digest)
            for target in self.targets:
                if codec.name in target.variables:
                    target.root.write(f"{target.key}/{codec.key(shard)}", content)
        if self.claim and task.dim:
            # A mark only saves work, and a twin build may have just cleared the folder.
            with suppress(StorageError):
                mark = msgspec.json.encode(hashes)
                self.claim.place.truth_root.write(_mark_key(self.claim, task), mark)
        return hashes

    def _shards(
        self, task: Task, columns: Mapping[str, NDArray[Any]]
    ) -> Iterator[tuple[ShardCodec, int, NDArray[Any]]]:
        for name in self.plan.variables(task):
            codec = ShardCodec(self.plan.description, name, self.plan.layouts[name])
            rows = task.stop - task.start if task.dim else codec.shape[0]
            values = codec.checked(np.asarray(columns[name]), rows)
            for offset, start in enumerate(range(0, rows, codec.shard_rows)):
                yield codec, task.shard + offset, values[start : start + codec.shard_rows]

    def _done_before(self, claim: Claim, task: Task) -> Hashes | None:
        """The hashes of an earlier run of this task, if its shards are still sound."""
        mark = claim.place.truth_root.read_if_present(_mark_key(claim, task))
        if mark is None:
            return None
        try:
            hashes = msgspec.json.decode(mark, type=Hashes)
            for target in self.targets:
                for name in hashes.keys() & target.variables:
                    # Only this task's shard is read, so its hash can fill the places before it.
                    stored = stored_array(self.plan, name, hashes[name] * (task.shard + 1))
                    array = Array(target.root, target.key, self.plan.description, name, stored)
                    array.shard_file(task.shard)
        except (IntegrityError, msgspec.DecodeError):
            return None
        return hashes


def _mark_key(claim: Claim, task: Task) -> str:
    return f"{claim.folder}{task.dim}-{task.shard}.json"


def stored_array(plan: BuildPlan, name: str, shards: list[str]) -> StoredArray:
    layout = plan.layouts[name]
    return StoredArray(
        chunk_rows=layout.chunk_rows, shard_rows=layout.shard_rows, shards=tuple(shards)
    )
