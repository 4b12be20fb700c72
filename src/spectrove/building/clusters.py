"""Connecting to a dask scheduler, or starting a cluster through dask-jobqueue."""

from collections.abc import Iterator
from contextlib import contextmanager

from spectrove.errors import require


@contextmanager
def connected(scheduler: str | None, cluster: str | None, workers: int | None) -> Iterator[None]:
    """Within the block, builds run on what the arguments name."""
    if scheduler is None:
        yield
        return
    with require("distributed", "cluster").Client(scheduler):
        yield
