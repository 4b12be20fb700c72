"""Running a job's tasks with dask: on the current client if there is one, else on this machine."""

import itertools
import logging
import operator
import queue
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from spectrove.building.job import Hashes, Job, ShardTask
from spectrove.datasets.manifest import StoredArray
from spectrove.datasets.staging import OvertakenError
from spectrove.errors import SpectroveError, StorageError
from spectrove.progress import progress
from spectrove.version import __version__

_Batches = Sequence[Sequence[ShardTask]]
_OnFinished = Callable[[int], object]
"""It is called with the number of each batch that has finished."""

MOST_DASK_TASKS = 2048
_SPARE_THREADS = 1
"""A thread leaves its core idle while its shard is flushed to disk, or uploaded."""
_PATIENCE_SECONDS = 10


def run(job: Job, workers: int | None = None) -> dict[str, StoredArray]:
    """Run every task, and gather each variable's shard hashes."""
    description, tasks = job.plan.description, list(job.plan.tasks())
    step = -(-len(tasks) // MOST_DASK_TASKS) or 1
    batches = [tasks[start : start + step] for start in range(0, len(tasks), step)]
    rows = [sum(task.stop - task.start for task in batch) for batch in batches]
    own_threads = getattr(job.source, "threads", None)
    execute = partial(_on_this_machine, workers or own_threads)
    with suppress(KeyError, ValueError):  # There may be no client, or no `distributed` at all.
        if not own_threads:
            execute = partial(_on_cluster, sys.modules["distributed"].get_client())
    with progress(description.name, sum(rows)) as advance:
        try:
            results = execute(job, batches, lambda number: advance(rows[number]))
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


def _on_this_machine(
    workers: int | None, job: Job, batches: _Batches, finished: _OnFinished
) -> Sequence[list[Hashes]]:
    """Threads, unless dask's configuration names another local scheduler."""
    from dask import base, callbacks, config, system, threaded

    # Asked only if need be: `get_scheduler` takes a fifth of a second to import `distributed`.
    is_named = config.get("scheduler", None) and not hasattr(job.source, "threads")
    scheduler = (is_named and base.get_scheduler()) or threaded.get
    if (module := getattr(scheduler, "__module__", "")) == "dask.multiprocessing":
        _check_picklable(job)
    threads = workers or config.get("num_workers", None)
    # Dask starts with the key that sorts last as text. In order, neighbours share what they read.
    graph = {
        (f"shards-{MOST_DASK_TASKS - n:04d}", n): (partial(job, batch),)
        for n, batch in enumerate(batches)
    }
    with (
        callbacks.Callback(posttask=lambda key, *_: finished(key[1])),
        # After an error it waits for running tasks, whose shards could outlast a clean-up.
        ThreadPoolExecutor(threads or system.CPU_COUNT + _SPARE_THREADS) as pool,
    ):
        options = {"pool": pool} if module == "dask.threaded" else {"num_workers": workers}
        return list(scheduler(graph, list(graph), chunksize=1, **options))


def _on_cluster(
    client: Any, job: Job, batches: _Batches, finished: _OnFinished
) -> Sequence[list[Hashes]]:
    from distributed import KilledWorker

    _check_picklable(job)
    # One node that every task refers to keeps the graph small. Unlike scattered data, it is made
    # again if its worker dies.
    shared = client.submit(partial(partial, job), pure=False)
    futures = client.map(operator.call, [shared] * len(batches), batches, key="shards", pure=False)
    results: list[list[Hashes]] = [[] for _ in batches]
    try:
        for number in _as_completed(client, futures):
            results[number] = futures[number].result()
            futures[number].release()  # Or dask would write them again if their worker died.
            finished(number)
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
    return results


def _check_picklable(job: Job) -> None:
    import cloudpickle  # type: ignore[import-untyped]

    try:
        cloudpickle.dumps(job.source)
    except Exception as error:  # Pickling runs the source's own code, which may raise anything.
        raise SpectroveError(
            f"The generator of {job.plan.description.name} can't be sent to other processes: "
            f"{error}. Open files and connections inside its function, or build on threads."
        ) from error


def _as_completed(client: Any, futures: Sequence[Any]) -> Iterator[int]:
    """The number of each future as it ends. Unlike dask's own, it warns if there is no worker."""
    done: queue.SimpleQueue[int] = queue.SimpleQueue()
    for number, future in enumerate(futures):
        future.add_done_callback(lambda _, number=number: done.put(number))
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
