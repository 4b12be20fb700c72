"""The base class of roots: the few operations that disks and object stores have in common."""

import os
import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from typing import IO, TypeVar

from spectrove.errors import (
    GatedError,
    IntegrityError,
    MissingError,
    StorageError,
    UnsupportedError,
)
from spectrove.io.addresses import SCHEME_ALIASES, local_path

T = TypeVar("T")
R = TypeVar("R")

_MAX_DOCUMENT_BYTES = 64 << 20


class Root(ABC):
    """A folder of files named by relative keys. Make one with `root_at`. It can be pickled."""

    url: str
    """Its address, safe to show."""
    is_local = False
    is_default = False
    """Whether it is `./data` because the user named no root."""
    makes_commits = False
    """Whether each change is a commit, of which a server allows only so many."""
    threads = 12
    """How many threads suit reading from it."""
    cache: "Root | None" = None
    private_root: "Root | None" = None

    def make(self, *, public: bool = False) -> bool:
        """Create the repository that a root on the Hub needs. True if it is new."""
        return False

    def prepare(self, *, gated: bool) -> "Root":
        """Make it ready for a dataset, and return the root that is to hold the dataset's truth."""
        if gated:
            self.private.make_private(self)
        self.make()
        return self.private if gated else self

    def check_writable(self) -> None:  # noqa: B027
        """Refuse a root that is known to be read-only. It makes no request."""

    def is_public(self) -> bool:
        """Whether anyone can read what is written here. Raises `GatedError` if it can't be told.

        A folder on disk has permissions instead, which `make_private` sets.
        """
        return False

    def _path_parts(self) -> list[str]:
        """The parts of its address, the same for every spelling of it."""
        url = self.url.rpartition("::")[2]
        if path := self.url if self.is_local else local_path(url):
            return re.split(r"[\\/]+", os.path.normcase(os.path.realpath(path)).rstrip("\\/"))
        scheme, _, rest = url.partition("://")
        parts = posixpath.normpath(f"/{rest}").strip("/").split("/")
        return [SCHEME_ALIASES.get(scheme, scheme), *filter(None, parts)]

    def is_within(self, other: "Root") -> bool:
        """Whether it is `other`, or lies in it."""
        outer = other._path_parts()
        return self._path_parts()[: len(outer)] == outer

    def make_private(self, public: "Root") -> None:
        """Make it ready for gated truth, which readers of `public` must not reach."""
        if self.is_within(public):
            raise GatedError(f"The private root, {self}, lies in {public}. Keep them apart.")
        self.make()
        if self.is_public():
            raise GatedError(f"Anyone can read {self}. Name a private place for gated truth.")

    @property
    def has_private(self) -> bool:
        return self.private_root is not None

    @property
    def private(self) -> "Root":
        """Where gated truth is kept."""
        if self.private_root is None:
            raise GatedError(
                f"Gated truth can't be kept in {self.url}. Name a root that only you can read, "
                "with --private-root or $SPECTROVE_PRIVATE_ROOT."
            )
        return self.private_root

    def __repr__(self) -> str:
        return f"Root({self.url!r})"

    def __str__(self) -> str:
        return self.url

    def read_if_present(self, key: str) -> bytes | None:
        """A small file, such as a catalog or a manifest, or `None` if it is missing."""
        try:
            content = self.read(key, 0, _MAX_DOCUMENT_BYTES + 1)
        except MissingError:
            return None
        if len(content) > _MAX_DOCUMENT_BYTES:
            raise IntegrityError(
                f"{self}/{key} is too large: it is over the limit of {_MAX_DOCUMENT_BYTES >> 20} "
                "MB. Check the address, or restore the file from a copy."
            )
        return content

    def check_exclusive_writes(self) -> None:
        """Refuse a store on which one of two racing writers could overwrite the other's file."""
        key = probe_key()
        try:
            created = [self._create_exclusively(key, data) for data in (b"first", b"second")]
            is_exclusive = created == [True, False] and self.read(key) == b"first"
        except UnsupportedError:
            is_exclusive = False
        finally:
            with suppress(StorageError):
                self.remove_files([key])
        if not is_exclusive:
            raise StorageError(
                f"{self} has no exclusive writes: it ignores or refuses conditional writes "
                "(If-None-Match), so one record could overwrite another. Use a folder, or a store "
                "that has them, such as AWS S3 or MinIO."
            )

    def _create_exclusively(self, key: str, data: bytes) -> bool:
        """`create` by the store's own means, with no look beforehand."""
        return self.create(key, data)

    @abstractmethod
    def read(self, key: str, start: int = 0, stop: int | None = None) -> bytes:
        """A file's bytes from `start` to `stop` or its end. Raises `MissingError`."""

    @abstractmethod
    def open(self, key: str, limit: int | None = None) -> IO[bytes]:
        """A file, for reading and seeking.

        If its server tells no size it is downloaded, to at most one byte past `limit`.
        """

    def write(self, key: str, data: bytes) -> None:
        """Write a file, which appears whole or not at all, and then outlasts a power cut."""
        with self.writing(key) as file:
            file.write(data)

    @abstractmethod
    def writing(self, key: str) -> AbstractContextManager[IO[bytes]]:
        """A seekable file that appears under `key` once the block ends without an error."""

    @abstractmethod
    def create(self, key: str, data: bytes) -> bool:
        """Write a file unless it exists. Of racing callers, just one gets `True`.

        On a store that fails `check_exclusive_writes`, callers in the same instant may all get it.
        """

    @abstractmethod
    def exists(self, key: str) -> bool:
        """Whether there is such a file."""

    @abstractmethod
    def modified(self, key: str) -> float:
        """When the store, by its own clock, last wrote a file, in seconds since 1970."""

    @abstractmethod
    def sizes(self, prefix: str = "") -> dict[str, int]:
        """The size of every file below a folder, by key. Raises `ListingError`."""

    @abstractmethod
    def children(self, prefix: str = "") -> list[str]:
        """The sorted names of the files and folders directly in a folder.

        A read-only root that has no listings, such as most web servers, gives none.
        """

    @abstractmethod
    def remove(self, key: str) -> None:
        """Remove a file, or a folder with all that is in it, if it is there."""

    def remove_files(self, keys: Sequence[str]) -> None:
        """Remove some files, if they are there."""
        in_parallel(self.remove, keys, self)

    @abstractmethod
    def copy(self, targets: Mapping[str, str]) -> None:
        """Copy files within the root, each from its key to its target. Raises `MissingError`.

        A target changes whole or not at all, and never after its source's folder is removed.
        """

    def move(self, source: str, target: str) -> None:
        """Rename a file over another. Raises `MissingError`. On disk it is one atomic step."""
        self.copy({source: target})
        self.remove_files([source])

    def keys(self, prefix: str = "") -> list[str]:
        """The sorted keys of every file below a folder."""
        return sorted(self.sizes(prefix))


def in_parallel(function: Callable[[T], R], items: Sequence[T], root: Root) -> list[R]:
    """`function` of each item, on as many threads as suit reading from `root`."""
    threads = min(len(items), root.threads)
    if threads < 2:
        return [function(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


def probe_key() -> str:
    """A new name for a file that tries out a store, and is then removed."""
    return f"_probe-{os.urandom(8).hex()}"
