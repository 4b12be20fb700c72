"""A root behind fsspec: retries, exclusive writes, and errors that name no credentials."""

import copy
import errno
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Self, TypeVar

import fsspec

from spectrove.errors import InputError, MissingError, StorageError
from spectrove.store.root import Root, StorageOptions, checked_key, public_url

T = TypeVar("T")

_PAUSES = (0.1, 0.2, 0.5, 1, 2, 4)
_TRY_AGAIN = {408, 429, 500, 502, 503, 504}
# Without these, s3fs asks for a file's size first, and the Hub's client reads 5 MB ahead.
_READ_OPTIONS: dict[str, dict[str, Any]] = {
    "s3": {"max_concurrency": 1},
    "hf": {"cache_type": "none"},
}


class RemoteRoot(Root):
    def __init__(self, url: str, storage_options: StorageOptions) -> None:
        self.url = public_url(url).rstrip("/")
        self._address = url
        self.storage_options = dict(storage_options or {})
        self._connection: tuple[int, Any] | None = None
        try:
            filesystem, path = fsspec.url_to_fs(url, **self.storage_options)
        except (ValueError, ImportError) as error:
            raise InputError(f"Can't use {self.url}: {public_url(str(error))}.") from None
        self._connection = (os.getpid(), filesystem)
        self.path: str = path.rstrip("/")
        self.protocol: str = next(iter(url.split("::")[0].split("://")))

    @classmethod
    def holding(cls, url: str, storage_options: StorageOptions) -> tuple[Self, str]:
        """The folder of the file at `url`, and its key, which keeps any query."""
        folder = cls(url, storage_options)
        path, mark, query = folder.path.partition("?")
        folder.path, _, name = path.rpartition("/")
        folder.url = folder.url.removesuffix(f"/{name}")
        return folder, name + mark + query

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_connection": None}

    @property
    def fs(self) -> Any:
        """The fsspec file system. One inherited through `fork` would hang, so it is made anew."""
        if self._connection is None or self._connection[0] != os.getpid():
            options = copy.deepcopy(self.storage_options)
            self._connection = (os.getpid(), fsspec.url_to_fs(self._address, **options)[0])
        return self._connection[1]

    def _path(self, key: str) -> str:
        return f"{self.path}/{checked_key(key)}".removesuffix("/")

    def _request(self, key: str, call: Callable[[str], T]) -> T:
        """`call(path)`, tried again while it fails in a way that may pass."""
        shown, path = public_url(f"{self.url}/{key}"), self._path(key)
        pauses = iter(_PAUSES)
        while True:
            try:
                return call(path)
            except FileExistsError:
                raise
            except Exception as error:
                refusal = _refusal(error, shown)
                pause = None if refusal else next(pauses, None)
                if pause is None:
                    # The cause is dropped, as libraries put signed addresses in their messages.
                    raise refusal or StorageError(
                        f"{shown} keeps failing: {_reason(error)}. Check the address, or try "
                        "again later."
                    ) from None
            time.sleep(pause)

    def _change(self, key: str, call: Callable[[str], object]) -> None:
        if self.protocol in ("http", "https"):
            raise StorageError(f"{self.url} is read-only, as HTTP is. Write to a path or to s3://.")
        self._request(key, call)

    def read(self, key: str, start: int = 0, stop: int | None = None) -> bytes:
        options = _READ_OPTIONS.get(self.protocol, {})
        if stop is None:
            return self._request(key, lambda path: bytes(self.fs.cat_file(path, **options)))[start:]
        data: bytes = self._request(
            key, lambda path: self.fs.cat_file(path, start=start, end=stop, **options)
        )
        # A server that ignores Range sends the whole file.
        return data[start:stop] if len(data) > stop - start else data

    def open(self, key: str) -> IO[bytes]:
        self.fs.invalidate_cache()
        file: IO[bytes] = self._request(key, lambda path: self.fs.open(path, "rb"))
        return file

    def write(self, key: str, data: bytes) -> None:
        self._change(key, lambda path: self.fs.pipe_file(path, data))

    @contextmanager
    def writing(self, key: str) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryDirectory() as folder:
            draft = Path(folder, "draft")
            with draft.open("w+b") as file:
                yield file
            self._change(key, lambda path: self.fs.put_file(str(draft), path))

    def create(self, key: str, data: bytes) -> bool:
        def put(path: str) -> None:
            try:
                self.fs.pipe_file(path, data, mode="create")
            except OSError as error:
                # s3fs reports MinIO's failed precondition as an invalid argument.
                if error.errno == errno.EINVAL and self.exists(key):
                    raise FileExistsError from None
                raise

        if not data:
            raise ValueError("S3 lets an exclusive write with an empty body overwrite.")
        try:
            self._change(key, put)
        except FileExistsError:
            return False
        return True

    def exists(self, key: str) -> bool:
        # fsspec's own `exists` takes any failure for absence.
        self.fs.invalidate_cache()
        with suppress(MissingError):
            return bool(self._request(key, self.fs.info)["type"] == "file")
        return False

    def sizes(self, prefix: str = "") -> dict[str, int]:
        self.fs.invalidate_cache()
        with suppress(MissingError):
            found = self._request(prefix, lambda path: self.fs.find(path, detail=True))
            return {path[len(self.path) + 1 :]: info["size"] for path, info in found.items()}
        return {}

    def children(self, prefix: str = "") -> list[str]:
        self.fs.invalidate_cache()
        with suppress(MissingError):
            paths = self._request(prefix, lambda path: self.fs.ls(path, detail=False))
            return sorted({path.rstrip("/").rpartition("/")[2] for path in paths})
        return []

    def remove(self, key: str) -> None:
        if paths := [self._path(each) for each in self.sizes(key)]:
            with suppress(MissingError):
                self._change(key, lambda _: self.fs.rm(paths))

    def replace_folder(self, source: str, target: str, *, marker: str) -> None:
        def copy_over(names: list[str]) -> None:
            sources = [self._path(f"{source}/{name}") for name in names]
            targets = [self._path(f"{target}/{name}") for name in names]
            self._change(target, lambda _: self.fs.copy(sources, targets))

        names = [key[len(source) + 1 :] for key in self.keys(source)]
        self.remove(f"{target}/{marker}")
        self.remove(target)
        copy_over([name for name in names if name != marker])
        copy_over([marker])
        self.remove(source)


def _reason(error: Exception) -> str:
    return public_url(str(error) or type(error).__name__).rstrip(".")


def _refusal(error: Exception, shown: str) -> Exception | None:
    """The error to raise at once, or `None` if trying again may help."""
    status = getattr(error, "status", None) or getattr(
        getattr(error, "response", None), "status_code", None
    )
    if isinstance(error, FileNotFoundError):
        if "bucket does not exist" in str(error):
            return StorageError(f"The bucket of {shown} does not exist. Create it first.")
        if error.__cause__ and not isinstance(error.__cause__, FileNotFoundError):
            # fsspec's HTTP `info` wraps every failure in this one.
            cause = error.__cause__
            if type(cause).__module__.startswith("aiohttp") and isinstance(cause, Exception):
                return _refusal(cause, shown)
        return MissingError(f"{shown} does not exist. Check the address.")
    if isinstance(error, PermissionError) or status in (401, 403) or "Credential" in repr(error):
        return StorageError(
            f"Access to {shown} is refused: {_reason(error)}. Check your credentials, or pass "
            "storage_options={'anon': True} for a public bucket."
        )
    if isinstance(status, int) and status not in _TRY_AGAIN:
        return StorageError(f"{shown} answers with HTTP status {status}. Check the address.")
    return None
