"""A root behind fsspec: retries, exclusive writes, and errors that name no credentials."""

import io
import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar, cast

import fsspec
import fsspec.asyn
from fsspec.spec import AbstractBufferedFile

from spectrove.errors import (
    DeniedError,
    GatedError,
    InputError,
    ListingError,
    MissingError,
    StorageError,
    UnsupportedError,
)
from spectrove.io import retries
from spectrove.io.addresses import StorageOptions, checked_key, public_url
from spectrove.io.base import Root, in_parallel
from spectrove.io.retries import PastTheEndError, retry, without_secrets

T = TypeVar("T")

Sink = Callable[[bytes], object]
Query = Callable[["RemoteRoot", str], T]
"""A request that changes nothing, given the root that is to make it and the path."""

# Every root of datasets, every Zarr store and every registry has one of these.
_WELL_KNOWN_FILES = ("catalog.yaml", "zarr.json", ".zgroup", "index.txt")
MOST_CONNECTIONS = 32
# By process and identity, each file system with what limits its requests. None is ever dropped:
# collected in a forked child, it would unhook its parent's sockets, and hang the parent.
_CONNECTIONS: dict[tuple[int, int], tuple[Any, AbstractContextManager[object]]] = {}
# Before 2025.3.2, fsspec leaves a forked child with an event loop whose thread is gone.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=fsspec.asyn.reset_lock)


class RemoteRoot(Root):
    """Any fsspec URL. Subclasses know what is particular to S3, HTTP and the Hub."""

    has_folders = True
    """Whether folders may have to be made and removed, apart from their files."""
    ignores_ranges = False
    """Whether its server has been seen to send a whole file in place of a part."""
    _is_unlisted = False
    """Whether it is known to give out its files, but no list of them."""

    def __init__(self, url: str, storage_options: StorageOptions) -> None:
        self.url, self._address = public_url(url).rstrip("/"), url
        self.storage_options = dict(storage_options or {})
        self._secrets = retries.secrets_in(url, self.storage_options)
        self._base = self._connect()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_connection": (0, 0)}

    def _connect(self, **options: Any) -> str:
        """Make the file system, with further `options`, and return the root's path in it."""
        try:
            fs, path = fsspec.url_to_fs(self._address, **self.storage_options | options)
        except (ValueError, TypeError, ImportError, OSError) as error:
            reason = without_secrets(error, self._secrets)
            raise InputError(f"Can't use {self.url}: {reason}.") from None
        # Requests wait here, where no deadline runs, and not in the library's pool.
        is_thread_safe = fs.async_impl or self.makes_commits
        limit = threading.Semaphore(MOST_CONNECTIONS) if is_thread_safe else threading.RLock()
        _CONNECTIONS.setdefault((os.getpid(), id(fs)), (fs, limit))
        self._connection = os.getpid(), id(fs)
        return str(path).rstrip("/")

    @property
    def fs(self) -> Any:
        """The file system. One that was inherited through `fork` would hang, so it is made anew."""
        if self._connection[0] != os.getpid():
            self._connect()
        return _CONNECTIONS[self._connection][0]

    def split(self) -> str:
        """Become the folder that holds what this root named, and return that file's key."""
        self._base, _, name = self._base.rpartition("/")
        self.url = self.url.removesuffix(f"/{name}")
        return name

    def _path(self, key: str) -> str:
        path = f"{self._base}/{checked_key(key)}" if self._base else checked_key(key)
        return path.removesuffix("/")

    def _request(self, key: str, call: Callable[[str], T]) -> T:
        """`call(path)`, tried again while it fails in a way that may pass."""
        path, fs = self._path(key), self.fs

        def attempt() -> T:
            with _CONNECTIONS[os.getpid(), id(fs)][1]:
                return call(path)

        return retry(attempt, f"{self.url}/{key}".removesuffix("/"), self._secrets)

    def _query(self, key: str, query: Query[T]) -> T:
        return self._request(key, partial(query, self))

    def _query_file(self, key: str, query: Query[T]) -> T:
        """Ask about a file. A server that forbids listing also denies access to missing files."""
        try:
            return self._query(key, query)
        except DeniedError:
            if not self._hides_missing_files():
                raise
        raise MissingError(
            f"{self.url}/{key} does not exist, or is not public. Check the address, and your "
            "credentials."
        )

    def _hides_missing_files(self) -> bool:
        """Whether the caller may read here, but not list. Wrong credentials may do neither."""
        with suppress(DeniedError, ListingError, MissingError):
            if not self._is_unlisted:
                self._query("", RemoteRoot._list)
                return False
        # Asked each time, as a signature or a token may have expired meanwhile.
        for key in _WELL_KNOWN_FILES:
            with suppress(DeniedError, MissingError, PastTheEndError):
                self._query(key, RemoteRoot._get)
                self._is_unlisted = True
                return True
        return False

    def _ask(self, method: str, path: str, **options: Any) -> Any:
        """Call fsspec with no remembered listing, as others write here too."""
        self.fs.invalidate_cache()
        if self.fs.async_impl and method in ("info", "ls"):  # The others may rightly take long.
            options["timeout"] = retries.DEADLINE_SECONDS
        return getattr(self.fs, method)(path, **options)

    def _file_info(self, path: str) -> Mapping[str, Any]:
        return dict(self._ask("info", path))

    def _list(self, path: str) -> list[str]:
        return list(self._ask("ls", path, detail=False))

    def check_writable(self) -> None:
        if self._is_unlisted:  # A catalog made from its empty listing would lose every entry.
            raise DeniedError(
                f"{self.url} is read-only for you, as you may not list it. Check your credentials."
            )

    def _change(self, key: str, call: Callable[[str], object]) -> None:
        def in_its_folder(path: str) -> None:
            try:
                call(path)
            except FileNotFoundError:
                if not self.has_folders:
                    raise
                self.fs.makedirs(path.rpartition("/")[0], exist_ok=True)
                call(path)

        self.check_writable()
        self._request(key, in_its_folder)

    def _download(self, path: str, sink: Sink, start: int, stop: int | None) -> None:
        """Pass a file's bytes from `start` to `stop`, or to its end, to `sink`."""
        sink(self.fs.cat_file(path, start=start, end=stop))

    def _get(self, path: str, start: int = 0, stop: int | None = 1) -> bytes:
        """Some of a file's bytes, by default just the first."""
        content = io.BytesIO()  # Joining a list of the pieces would hold the file twice.
        self._download(path, content.write, start, stop)
        return content.getvalue()

    def read(self, key: str, start: int = 0, stop: int | None = None) -> bytes:
        if stop is None:
            return self._query_file(key, lambda root, path: root._get(path, 0, None))[start:]
        with suppress(PastTheEndError):
            if stop > start:
                data = self._query_file(key, lambda root, path: root._get(path, start, stop))
                return data[start:stop] if len(data) > stop - start else data
        return b""

    def open(self, key: str, limit: int | None = None) -> IO[bytes]:
        info = self._query_file(key, lambda root, path: root._file_info(path))
        if info["type"] != "file":
            raise InputError(f"{self.url}/{key} is a folder. Name a file.")
        if not info["size"]:  # Some servers don't tell.
            return self.spooled(key, limit)
        return cast(IO[bytes], _RemoteFile(self, key, info["size"]))

    def spooled(self, key: str, limit: int | None) -> IO[bytes]:
        """A temporary copy of a file, made with one request. It ends one byte past `limit`."""
        file = tempfile.TemporaryFile()  # noqa: SIM115

        def download(root: RemoteRoot, path: str) -> None:
            file.truncate(file.seek(0))
            root._download(path, file.write, 0, None if limit is None else limit + 1)

        with suppress(PastTheEndError):
            self._query_file(key, download)
        file.seek(0)
        return file

    def is_public(self) -> bool:
        if "memory" in self.fs.protocol and "::" not in self._address:
            return False
        raise GatedError(
            f"There is no way to tell whether anyone can read {self}. Name a folder, an s3:// "
            "bucket or a Hugging Face repository as the private place."
        )

    def _write_options(self, key: str) -> dict[str, str]:
        """What to tell the server of a file that is written."""
        return {}

    def write(self, key: str, data: bytes) -> None:
        self._change(key, lambda path: self.fs.pipe_file(path, data, **self._write_options(key)))

    @contextmanager
    def writing(self, key: str) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryDirectory() as folder:
            draft = Path(folder, "draft")
            with draft.open("w+b") as file:
                yield file
            self._upload(key, draft)

    def _upload(self, key: str, file: Path) -> None:
        self._change(key, partial(self.fs.put_file, str(file), **self._write_options(key)))

    def create(self, key: str, data: bytes) -> bool:
        if not data:
            raise ValueError("S3 lets an exclusive write with an empty body overwrite.")
        # Some stores ignore the condition on a write, and would overwrite the file.
        with suppress(MissingError):
            self.read(key, 0, 1)
            return False
        with suppress(UnsupportedError):
            return self._create_exclusively(key, data)
        self.write(key, data)
        return True

    def _create_exclusively(self, key: str, data: bytes) -> bool:
        attempts = 0

        def put(path: str) -> None:
            nonlocal attempts
            attempts += 1
            self.fs.pipe_file(path, data, mode="create")

        try:
            self._change(key, put)
        except FileExistsError:
            # An earlier attempt may have succeeded, with only its reply lost.
            return attempts > 1 and self.read_if_present(key) == data
        return True

    def exists(self, key: str) -> bool:
        with suppress(MissingError):  # fsspec's own `exists` takes any failure for absence.
            info = self._query_file(key, lambda root, path: root._file_info(path))
            return bool(info["type"] == "file")
        return False

    def modified(self, key: str) -> float:
        time = self._query_file(key, lambda root, path: root._ask("modified", path))
        return float(time.timestamp())

    def sizes(self, prefix: str = "") -> dict[str, int]:
        try:
            found = self._query(prefix, lambda root, path: root._ask("find", path, detail=True))
        except MissingError:
            return {}
        except DeniedError as error:
            raise ListingError(f"The files in {self.url} can't be listed. {error}") from None
        return {
            path.removeprefix(self._base).lstrip("/"): info["size"]
            for path, info in found.items()
            if info["type"] == "file" and not path.endswith("/")
        }

    def children(self, prefix: str = "") -> list[str]:
        with suppress(MissingError):
            paths = self._query_file(prefix, RemoteRoot._list)
            inside = {path.rstrip("/") for path in paths} - {self._path(prefix)}
            return sorted(path.rpartition("/")[2] for path in inside)
        return []

    def remove_files(self, keys: Sequence[str]) -> None:
        def remove_file(key: str) -> None:
            self.check_writable()
            with suppress(MissingError):
                self._request(key, self.fs.rm_file)

        in_parallel(remove_file, keys, self)

    def remove(self, key: str) -> None:
        self.check_writable()
        # One by one, as `rm` would take brackets in a path for a pattern.
        self.remove_files(self.keys(key))
        if self.has_folders:
            with suppress(OSError):
                for folder in sorted(self.fs.find(self._path(key), withdirs=True), reverse=True):
                    self.fs.rmdir(folder)

    def copy(self, targets: Mapping[str, str]) -> None:
        def copy_file(source: str) -> None:
            self._change(targets[source], partial(self.fs.cp_file, self._path(source)))

        in_parallel(copy_file, list(targets), self)


class _RemoteFile(AbstractBufferedFile):  # type: ignore[misc]
    """Reads through its root, with its retries. `_fetch_range` is fsspec's hook for that."""

    def __init__(self, root: RemoteRoot, key: str, size: int) -> None:
        self._root = root
        self._copy: IO[bytes] | None = None
        super().__init__(root.fs, key, size=size)

    def _fetch_range(self, start: int, end: int) -> bytes:
        wanted = max(min(end, self.size) - start, 0)
        if self._copy is None and self._root.ignores_ranges:
            self._copy = self._root.spooled(self.path, self.size)
        if self._copy is None:
            data = self._root.read(self.path, start, start + wanted)
        else:
            self._copy.seek(start)
            data = self._copy.read(wanted)
        if len(data) != wanted:
            raise StorageError(f"{self._root}/{self.path} changed as it was read. Try again.")
        return data

    def close(self) -> None:
        if self._copy is not None:
            self._copy.close()
        super().close()
