"""The decorators that compile a function with Numba, and keep the result between runs."""

import contextlib
import functools
import hashlib
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching
from numba.core.runtime.nrt import rtsys
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^from spectrove\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile `function` on first use. It releases the GIL, and rounds exactly as written."""
    return _compiled(function, forceinline=False)


def inlined(function: Function) -> Function:
    """A small `kernel` that is merged into its callers, so that their loops still vectorise."""
    return _compiled(function, forceinline=True)


def _compiled(function: Function, *, forceinline: bool) -> Function:
    # NumPy's error model divides without a test for zero, which would stop vectorisation.
    options: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher: Any = numba.njit(nogil=True, forceinline=forceinline, **options)(function)
    # Numba tries the package's folder, then the user's cache. It raises if neither is writable.
    with contextlib.suppress(RuntimeError):
        dispatcher._cache = _Cache(function)  # type: ignore[no-untyped-call]
    return cast(Function, dispatcher)


class _Cache(caching.FunctionCache):
    """Numba's cache, but stale also when a callee's file changes, and quicker to load from."""

    def load_overload(self: Any, sig: object, target_context: Any) -> Any:
        # Numba would first import its whole compiler and SciPy, which loading has no use for.
        rtsys.initialize(target_context)
        self._choose_file(sig, target_context.codegen())
        with contextlib.suppress(OSError):
            return self._load_overload(sig, target_context)

    def save_overload(self: Any, sig: object, data: Any) -> None:
        self._choose_file(sig, data.codegen)
        with contextlib.suppress(OSError):
            self._save_overload(sig, data)

    def _choose_file(self, sig: object, codegen: Any) -> None:
        # With one index for all CPUs, unlike nodes that compile at once can swap their code.
        target = hashlib.sha256(repr((sig, codegen.magic_tuple())).encode()).hexdigest()[:16]
        self._cache_file = caching.IndexDataCacheFile(
            self._cache_path,
            f"{self._impl.filename_base}-{target}",
            _stamp(Path(inspect.getfile(self._py_func))),
        )


@functools.cache
def _stamp(path: Path) -> bytes:
    """A hash of a source file, and of the modules of this package that it imports, at any depth."""
    source = path.read_bytes()
    stamp = hashlib.sha256(source)
    for module, names in _IMPORT.findall(source):
        place = _PACKAGE.joinpath(*module.decode().split("."))
        for each in (place, *(place / name for name in re.findall(r"\w+", names.decode()))):
            if each.with_suffix(".py").is_file():
                stamp.update(_stamp(each.with_suffix(".py")))
    return stamp.digest()
