"""Running a job's tasks with dask: on the current client if there is one, else on this machine."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from spectrove.building.job import Hashes, Job, stored_array
from spectrove.building.plan import Task
from spectrove.progress import progress
from spectrove.store.manifest import StoredArray

Finished = Callable[[Task], object]


def run(job: Job, workers: int | None = None) -> dict[str, StoredArray]:
    """Run every task, and gather each variable's shard hashes."""
    description = job.plan.description
    tasks = list(job.plan.tasks())
    with progress(description.name, sum(task.stop - task.start for task in tasks)) as advance:

        def finished(task: Task) -> None:
            advance(task.stop - task.start)

        if client := _current_client():
            results = _on_cluster(client, job, tasks, finished)
        else:
            results = _on_this_machine(workers, job, tasks, finished)
    shards: Hashes = {name: [] for name in description.variables}
    for hashes in results:
        for name, each in hashes.items():
            shards[name] += each
    return {name: stored_array(job.plan, name, each) for name, each in shards.items()}


def _current_client() -> Any:
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].get_client()
    except ValueError:
        return None


def _on_this_machine(
    workers: int | None, job: Job, tasks: Sequence[Task], finished: Finished
) -> Sequence[Hashes]:
    """Threads, unless dask's configuration names another local scheduler."""
    import dask.base
    import dask.callbacks
    import dask.threaded

    scheduler = dask.base.get_scheduler() or dask.threaded.get
    graph = {("shard", n): (partial(job, task),) for n, task in enumerate(tasks)}
    with dask.callbacks.Callback(posttask=lambda key, *_: finished(tasks[key[1]])):
        results: Sequence[Hashes] = scheduler(graph, list(graph), num_workers=workers, chunksize=1)
    return results


def _on_cluster(
    client: Any, job: Job, tasks: Sequence[Task], finished: Finished
) -> Sequence[Hashes]:
    import dask.delayed
    from distributed import as_completed

    # One node that every task refers to keeps the graph small, and outlives any worker.
    shared = client.compute(dask.delayed(partial(partial, job))())
    futures = [client.submit(_call, shared, task, pure=False) for task in tasks]
    task_of = dict(zip(futures, tasks, strict=True))
    try:
        for future, _ in as_completed(futures, with_results=True):
            finished(task_of[future])
        results: Sequence[Hashes] = client.gather(futures)
    finally:
        client.cancel([*futures, shared])
    return results


def _call(job: Callable[[Task], Hashes], task: Task) -> Hashes:
    return job(task)
