"""Keeping dask usable in a forked process, such as a worker of PyTorch's `DataLoader`."""

import functools
import os
import sys
import threading
from typing import Any


@functools.cache
def renew_pools_after_fork() -> None:
    """A child inherits dask's pools without their threads, and would wait on them for ever."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_forget_pools)


def _forget_pools() -> None:
    threaded: Any = sys.modules.get("dask.threaded")
    if threaded:
        threaded.default_pool = None
        threaded.pools.clear()
        threaded.pools_lock = threading.Lock()
