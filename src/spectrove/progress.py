"""Progress bars and remarks, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 0.5


@contextmanager
def progress(label: str, total: int, unit: str = "record") -> Iterator[Callable[[int], object]]:
    """Yield a function that counts finished units. Work that ends quickly shows nothing."""
    from tqdm import tqdm

    with tqdm(desc=label, total=total, unit=unit, delay=_QUIET_SECONDS, mininterval=0.25) as bar:
        yield bar.update


def tell(message: str) -> None:
    """Say something that is no part of a result."""
    print(message, file=sys.stderr)
