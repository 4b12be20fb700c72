"""How a dataset is cut into chunks, shards and tasks."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from spectrove.datasets.hashing import power_of_two_below, run_rows
from spectrove.datasets.manifest import MAX_SHARD_ROWS, Layout
from spectrove.datasets.schema import Description
from spectrove.errors import InputError

_TASK_BYTES = 32 << 20
_FEWEST_SHARDS = 8
_SMALLEST_TASK_BYTES = 1 << 18


@dataclass(frozen=True)
class Task:
    """One shard of every variable that runs along `dim`; with no `dim`, all the constants."""

    dim: str | None
    shard: int = 0
    start: int = 0
    stop: int = 0


@dataclass(frozen=True)
class BuildPlan:
    description: Description
    layouts: dict[str, Layout]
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
        for size in (chunk_rows, shard_rows):
            if size is not None and (not 0 < size <= MAX_SHARD_ROWS or size.bit_count() != 1):
                raise InputError(
                    f"Chunks and shards can't have {size} rows. Use a power of two, from 1 to "
                    f"{MAX_SHARD_ROWS}."
                )
        groups: dict[tuple[str, str], list[str]] = {}
        for name, variable in description.variables.items():
            groups.setdefault((variable.dims[0], name * (name in constants)), []).append(name)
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
                layouts[name] = Layout(chunk_rows=chunk, shard_rows=min(shard, MAX_SHARD_ROWS))
        return cls(description, layouts, frozenset(constants))

    def variables(self, task: Task) -> list[str]:
        return [
            name
            for name, variable in self.description.variables.items()
            if task.dim == (None if name in self.constants else variable.dims[0])
        ]

    def tasks(self) -> Iterator[Task]:
        for dim, rows in self.description.sizes.items():
            if names := self.variables(Task(dim)):
                step = self.layouts[names[0]].shard_rows
                for shard, start in enumerate(range(0, rows, step)):
                    yield Task(dim, shard, start, min(start + step, rows))
        if self.constants:
            yield Task(None)
