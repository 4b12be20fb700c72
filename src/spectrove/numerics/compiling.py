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
from numba.core import caching
from numba.core.runtime.nrt import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^from spectrove\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: Function, *, forceinline: bool = False) -> Function:
    """Compile `function` on first use. It releases the GIL, and rounds exactly as written."""
    # NumPy's error model divides without a test for zero, which would stop vectorisation.
    options: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher: Any = numba.njit(nogil=True, forceinline=forceinline, **options)(function)
    # Numba tries the package's folder, then the user's cache. It raises if neither is writable.
    with contextlib.suppress(RuntimeError):
        dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """A small `kernel` that is merged into its callers, so that their loops still vectorise."""
    return kernel(function, forceinline=True)


class _KernelCache(caching.NullCache):
    """Numba's cache files, kept fresh and loaded in a way that `cache=True` does not offer.

    Numba's own cache goes stale unnoticed when a callee's file changes, shares one index between
    CPUs, and imports the whole compiler to load a kernel. Its one hook, the locator, is a setting
    of the whole process and can't change how kernels load. So we replace the private
    `Dispatcher._cache`, and pyproject.toml bounds Numba's version.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._module, self._source = function.__module__, Path(inspect.getfile(function))
        self._format = caching.CompileResultCacheImpl(function)

    def load_overload(self, sig: object, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with contextlib.suppress(OSError):
            if saved := self._file(sig, target_context.codegen()).load(sig):
                return self._format.rebuild(target_context, saved)
        return None

    def save_overload(self, sig: object, cres: Any) -> None:
        with contextlib.suppress(OSError):
            if self._format.check_cachable(cres):
                self._format.locator.ensure_cache_path()
                self._file(sig, cres.codegen).save(sig, self._format.reduce(cres))

    def _file(self, sig: object, codegen: Any) -> Any:
        # Each CPU has its own index, or different nodes that compile at once could swap their code.
        # Saved code imports its module by name, so it can't serve a module that has moved.
        key = repr((self._module, sig, codegen.magic_tuple()))
        target = hashlib.sha256(key.encode()).hexdigest()[:16]
        folder, name = self._format.locator.get_cache_path(), self._format.filename_base
        return caching.IndexDataCacheFile(folder, f"{name}-{target}", _source_hash(self._source))


@functools.cache
def _source_hash(path: Path) -> bytes:
    """A hash of a file, and of what it imports from its own family or from here, at any depth.

    The core holds no kernels and none of their constants, so editing it recompiles nothing.
    """
    source = path.read_bytes()
    digest = hashlib.sha256(source)
    for module, names in _IMPORT.findall(source):
        family, *rest = module.decode().split(".")
        if _PACKAGE / family in (Path(__file__).parent, *path.parents):
            base = _PACKAGE.joinpath(family, *rest)
            for imported in (base, *(base / name for name in re.findall(r"\w+", names.decode()))):
                if imported.with_suffix(".py").is_file():
                    digest.update(_source_hash(imported.with_suffix(".py")))
    return digest.digest()
