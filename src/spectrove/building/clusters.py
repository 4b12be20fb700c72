"""Connecting to a dask scheduler, or starting a cluster through dask-jobqueue."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated, Any

import msgspec

from spectrove import shipped
from spectrove.documents import Document, convert, parse
from spectrove.errors import InputError, SpectroveError, require, suggest
from spectrove.io.addresses import public_url
from spectrove.io.roots import read_document

_AtLeastOne = Annotated[int, msgspec.Meta(ge=1)]
_SYSTEMS = ("SLURM", "PBS", "LSF", "SGE", "HTCondor", "Moab", "OAR")
_CLASSES = {system.lower(): f"{system}Cluster" for system in _SYSTEMS}


class ClusterFile(Document, frozen=True, kw_only=True):
    """Dask's own configuration file, as computing centres hand it out, and two keys of ours."""

    jobqueue: dict[str, dict[str, Any]]
    distributed: dict[str, Any] = {}
    jobs: _AtLeastOne = 1
    tls: bool = True
    """Without it, anyone who can reach the scheduler's port can run code as its owner."""

    def __post_init__(self) -> None:
        if len(self.jobqueue) != 1:
            raise ValueError(f"jobqueue: it names {len(self.jobqueue)} systems. Keep just one.")
        if self.kind not in _CLASSES:
            raise ValueError(f"jobqueue: {self.kind!r} is unknown. {suggest(self.kind, _CLASSES)}")

    @property
    def kind(self) -> str:
        return next(iter(self.jobqueue))

    @property
    def settings(self) -> dict[str, Any]:
        written = self.jobqueue[self.kind].items()
        given = {key.replace("_", "-"): value for key, value in written if value is not None}
        counts = given.keys() & {"cores", "processes"}
        return given | {
            key: convert(given[key], _AtLeastOne, f"jobqueue.{self.kind}.{key}") for key in counts
        }


def read_cluster_file(url: str) -> ClusterFile:
    require("dask_jobqueue", "cluster")  # It gives dask's configuration the known keys.
    import dask.config

    origin = public_url(url)
    file = convert(parse(read_document(url), origin), ClusterFile, origin)
    place, known = f"{origin}: jobqueue.{file.kind}", dask.config.get(f"jobqueue.{file.kind}")
    if unknown := min(file.settings.keys() - known.keys(), default=None):
        raise InputError(f"{place}.{unknown}: unknown key. {suggest(unknown, known)}")
    if isinstance(walltime := file.settings.get("walltime"), int | float):
        raise InputError(
            f"{place}.walltime: YAML reads it as the number {walltime}. Put it in quotes, as in "
            "'1:30:00'."
        )
    for key in ("cores", "memory"):
        if not file.settings.get(key, known[key]):
            raise InputError(f"{place}.{key}: this key is missing. Add what one job asks for.")
    return file


@contextmanager
def connected(scheduler: str | None, cluster: str | None, workers: int | None) -> Iterator[None]:
    """Within the block, builds run on a running `scheduler`, or on a `cluster` that is started."""
    if scheduler and cluster:
        raise InputError("--scheduler and --cluster each name a place to build. Pass just one.")
    if scheduler and workers:
        raise InputError("A running scheduler has its own workers. Leave out --workers.")
    with ExitStack() as stack:
        place = scheduler
        if cluster:
            file = read_cluster_file(cluster)
            try:
                started = place = stack.enter_context(unstarted(file))
                started.sync(_submit, started, workers or file.jobs)
            except (OSError, RuntimeError, ValueError, TypeError) as error:
                raise SpectroveError(
                    f"Can't start {file.kind} jobs from {cluster}: {str(error).strip()}\n"
                    "Check the file, and run this on a node that can submit jobs."
                ) from error
        if place:
            argument = "scheduler_file" if str(place).endswith(".json") else "address"
            try:
                stack.enter_context(require("distributed", "cluster").Client(**{argument: place}))
            except (OSError, ValueError) as error:
                raise SpectroveError(
                    f"Can't reach a dask scheduler at {place}: {error}. Check the address, as in "
                    "tcp://HOST:8786."
                ) from error
        yield


@contextmanager
def unstarted(file: ClusterFile) -> Iterator[Any]:
    """The cluster with its scheduler running, and no job submitted."""
    import dask.config
    import dask_jobqueue

    keys = shipped.cache_folder() / "cluster"
    keys.mkdir(mode=0o700, parents=True, exist_ok=True)
    settings = {"jobqueue": {file.kind: file.settings}, "distributed": file.distributed}
    with dask.config.set(dask.config.merge(dask.config.config, settings)):
        known = dask.config.get(f"jobqueue.{file.kind}")
        scheduler = known["scheduler-options"]
        # Dask serves pages without a password even with no dashboard, so by default just here.
        pages = {"dashboard": "dashboard_address" in scheduler, "dashboard_address": "127.0.0.1:0"}
        with getattr(dask_jobqueue, _CLASSES[file.kind])(
            security=True if file.tls else None,
            shared_temp_directory=known["shared-temp-directory"] or str(keys),
            scheduler_options=pages | scheduler,
        ) as cluster:
            yield cluster


async def _submit(cluster: Any, jobs: int) -> None:
    """`scale` would only log that the queue refuses a job, and the build would wait for ever."""
    from distributed import Status

    for _ in range(jobs):
        cluster.worker_spec.update(cluster.new_worker_spec())
    try:
        await cluster
    finally:
        for job in cluster.workers.values():
            if job.status == Status.created:  # Closing the cluster would trip over it.
                job.status = Status.failed
