"""Running a job's tasks with dask: on the current client if there is one, else on this machine."""

import itertools
import logging
import queue
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from spectrove.building.job import Hashes, Job, ShardTask
from spectrove.datasets.manifest import StoredArray
from spectrove.datasets.staging import OvertakenError
from spectrove.errors import SpectroveError, StorageError
from spectrove.progress import progress
from spectrove.version import __version__

_TaskBatch = Sequence[ShardTask]
_OnFinished = Callable[[_TaskBatch], object]

MOST_DASK_TASKS = 2048
_SPARE_THREADS = 1
"""A thread leaves its core idle while its shard is flushed to disk, or uploaded."""
_PATIENCE_SECONDS = 10


@dataclass(frozen=True)
class _Work:
    job: Job = field(repr=False)  # Dask logs failed calls, and a gated recipe is a secret.
    version: str = __version__

    def __call__(self, batch: _TaskBatch) -> list[Hashes]:
        if self.version != __version__:
            raise SpectroveError(
                f"A worker has spectrove {__version__}, and this process has {self.version}. "
                "Install one version everywhere."
            )
        return [self.job(task) for task in batch]


def run(job: Job, workers: int | None = None) -> dict[str, StoredArray]:
    """Run every task, and gather each variable's shard hashes."""
    description = job.plan.description
    tasks = list(job.plan.tasks())
    step = -(-len(tasks) // MOST_DASK_TASKS) or 1
    batches = [tasks[start : start + step] for start in range(0, len(tasks), step)]
    with progress(description.name, _rows(tasks)) as advance:
        client = _current_client()
        execute = partial(_on_cluster, client) if client else partial(_on_this_machine, workers)
        try:
            results = execute(_Work(job), batches, lambda batch: advance(_rows(batch)))
        except OvertakenError:
            if job.lock and job.lock.is_held:
                raise StorageError(
                    f"The workers don't see {job.lock.place.root} as this process does. Build to "
                    "a shared file system, or to an object store that they have the settings for."
                ) from None
            raise
    shards: Hashes = {name: [] for name in description.variables}
    for hashes in itertools.chain.from_iterable(results):
        for name, digests in hashes.items():
            shards[name] += digests
    return {name: job.plan.stored_array(name, digests) for name, digests in shards.items()}


def _rows(tasks: _TaskBatch) -> int:
    return sum(task.stop - task.start for task in tasks)


def _current_client() -> Any:
    if "distributed" in sys.modules:
        with suppress(ValueError):
            return sys.modules["distributed"].get_client()
    return None


def _on_this_machine(
    workers: int | None, work: _Work, batches: Sequence[_TaskBatch], finished: _OnFinished
) -> Sequence[list[Hashes]]:
    """Threads, unless dask's configuration names another local scheduler."""
    import dask.base
    import dask.callbacks
    import dask.system
    import dask.threaded

    # Asked only if need be: `get_scheduler` takes a fifth of a second to import `distributed`.
    is_named = dask.config.get("scheduler", None)
    scheduler = (is_named and dask.base.get_scheduler()) or dask.threaded.get
    if (module := getattr(scheduler, "__module__", "")) == "dask.multiprocessing":
        _check_picklable(work)
    threads = workers or dask.config.get("num_workers", None)
    graph = {("shards", n): (partial(work, batch),) for n, batch in enumerate(batches)}
    with (
        dask.callbacks.Callback(posttask=lambda key, *_: finished(batches[key[1]])),
        # After an error it waits for running tasks, whose shards could outlast a clean-up.
        ThreadPoolExecutor(threads or dask.system.CPU_COUNT + _SPARE_THREADS) as pool,
    ):
        options = {"pool": pool} if module == "dask.threaded" else {"num_workers": workers}
        return list(scheduler(graph, list(graph), chunksize=1, **options))


def _on_cluster(
    client: Any, work: _Work, batches: Sequence[_TaskBatch], finished: _OnFinished
) -> Sequence[list[Hashes]]:
    from distributed import KilledWorker

    _check_picklable(work)
    # One node that every task refers to keeps the graph small. Unlike scattered data, it is made
    # again if its worker dies.
    shared = client.submit(partial(partial, work), pure=False)
    futures = client.map(_write_shards, range(len(batches)), batches, work=shared, pure=False)
    results: dict[int, list[Hashes]] = {}
    try:
        for future in _as_completed(client, futures):
            number, results[number] = future.result()
            future.release()  # Or dask would write these shards again if their worker died.
            finished(batches[number])
    except KilledWorker as error:
        raise SpectroveError(
            "Workers keep dying, perhaps for lack of memory. Look at their logs, and run the "
            "build again: it goes on where it stopped."
        ) from error
    except (ImportError, CancelledError) as error:
        raise SpectroveError(
            f"The cluster dropped the build: {error}. Install spectrove {__version__} for the "
            "scheduler and every worker. A new build goes on where this one stopped."
        ) from error
    finally:
        client.cancel([*futures, shared])
    return [results[number] for number in range(len(batches))]


def _check_picklable(work: _Work) -> None:
    import cloudpickle  # type: ignore[import-untyped]

    try:
        cloudpickle.dumps(work.job.source)
    except Exception as error:  # Pickling runs the source's own code, which may raise anything.
        raise SpectroveError(
            f"The generator of {work.job.plan.description.name} can't be sent to other processes: "
            f"{error}. Open files and connections inside its `rows`, or build on threads."
        ) from error


def _write_shards(number: int, batch: _TaskBatch, work: _Work) -> tuple[int, list[Hashes]]:
    return number, work(batch)


def _as_completed(client: Any, futures: Sequence[Any]) -> Iterator[Any]:
    """As dask's own, but it says so when there is no worker to wait for."""
    done: queue.SimpleQueue[Any] = queue.SimpleQueue()
    for future in futures:
        future.add_done_callback(done.put)
    left, warned = len(futures), False
    while left:
        try:
            yield done.get(timeout=_PATIENCE_SECONDS)
            left, warned = left - 1, False
        except queue.Empty:
            if not warned and not client.nthreads():
                warned = True
                logging.getLogger("spectrove").warning(
                    "Waiting for workers. If their jobs have ended, look at their logs, interrupt "
                    "the build and run it again: it goes on where it stopped."
                )
