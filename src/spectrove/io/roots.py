"""A folder at any URL, with the few operations that disks and object stores have in common."""

import os
import pkgutil
import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from typing import IO, Any, Literal, TypeVar, cast

from spectrove.documents import MAX_BYTES
from spectrove.errors import (
    GatedError,
    InputError,
    IntegrityError,
    MissingError,
    StorageError,
    UnsupportedError,
)
from spectrove.io.addresses import SCHEME_ALIASES, Location, StorageOptions, local_path, service

T = TypeVar("T")
R = TypeVar("R")

_DEFAULT_ROOT = "data"
_S3_OPTIONS = {"key", "secret", "token", "profile", "endpoint_url", "anon"}
_HTTP_OPTIONS = {"headers", "auth", "cookies"}
_MAX_DOCUMENT_BYTES = 64 << 20
# By how a remote address begins. They are named, not imported, as fsspec is slow to load.
_REMOTE_CLASSES = {
    ("s3://", "s3a://"): "spectrove.io.backends:S3Root",
    ("http://", "https://"): "spectrove.io.backends:WebRoot",
    ("hf://datasets/",): "spectrove.io.hub:HubRoot",
    ("",): "spectrove.io.remote:RemoteRoot",
}


class Root(ABC):
    """A folder of files named by relative keys. Make one with `Root.at`. It can be pickled."""

    url: str
    """Its address, safe to show."""
    is_local = False
    is_default = False
    """Whether it is `./data` because the user named no root."""
    makes_commits = False
    """Whether each change is a commit, of which a server allows only so many."""
    is_durable = True
    """Whether a write waits for the disk. A cache does without."""
    threads = 12
    """How many threads suit reading from it."""
    cache: "Root | None" = None
    _private: "Root | None" = None

    @staticmethod
    def at(
        url: "Location | Root | None" = None,
        storage_options: StorageOptions = None,
        *,
        private: "Location | Root | None" = None,
        cache: Location | None = None,
    ) -> "Root":
        """The root at `url`, else at `$SPECTROVE_ROOT`, else at `./data`."""
        if isinstance(url, Root):
            return url
        named = url or os.environ.get("SPECTROVE_ROOT")
        root = _folder(named or _DEFAULT_ROOT, storage_options)
        root.is_default = not named
        private = private or os.environ.get("SPECTROVE_PRIVATE_ROOT")
        if isinstance(private, Root):
            root._private = private
        elif private:
            root._private = _folder(private, options_for(private, root, storage_options))
        else:
            root._private = root._default_private()
        if (cache := cache or os.environ.get("SPECTROVE_CACHE")) and not root.is_local:
            root.cache = _folder(cache, None)
            root.cache.is_durable = False
        return root

    def make(self, *, public: bool = False) -> bool:
        """Create the repository that a root on the Hub needs. True if it is new."""
        return False

    def check_writable(self) -> None:  # noqa: B027
        """Refuse a root that is known to be read-only. It makes no request."""

    def is_public(self) -> bool:
        """Whether anyone can read what is written here. Raises `GatedError` if it can't be told.

        A folder on disk has permissions instead, which `make_private` sees to.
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
        self._close_to_others(public)
        self.make()
        if self.is_public():
            raise GatedError(f"Anyone can read {self}. Name a private place for gated truth.")

    def _close_to_others(self, public: "Root") -> None:  # noqa: B027
        """Set the permissions of a private root, where it has any."""

    def _default_private(self) -> "Root | None":
        """Where gated truth is kept if the user names no place for it."""
        return None

    @property
    def has_private(self) -> bool:
        return self._private is not None

    @property
    def private(self) -> "Root":
        """Where gated truth is kept."""
        if self._private is None:
            raise GatedError(
                f"Gated truth can't be kept in {self.url}. Name a root that only you can read, "
                "with --private-root or $SPECTROVE_PRIVATE_ROOT."
            )
        return self._private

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

    @abstractmethod
    def write(self, key: str, data: bytes) -> None:
        """Write a file, which appears whole or not at all, and then outlasts a power cut."""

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

    @abstractmethod
    def remove_files(self, keys: Sequence[str]) -> None:
        """Remove some files, if they are there."""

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


def _folder(url: Location, storage_options: StorageOptions) -> Root:
    if path := local_path(url):
        return cast(Root, pkgutil.resolve_name("spectrove.io.local:LocalRoot")(path))
    url = os.fspath(url)
    name = next(name for starts, name in _REMOTE_CLASSES.items() if url.startswith(starts))
    return cast(Root, pkgutil.resolve_name(name)(url, storage_options))


def options_for(url: Location, root: Root, storage_options: StorageOptions) -> StorageOptions:
    """The part of a call's `storage_options` that is meant for a file or folder beside its root.

    Under a remote root they are that root's, and only addresses on the same service get them.
    Under a local root they are for the files, but S3's never go to a web server, or the reverse.
    """
    if not storage_options:
        return None
    kind = service(url)
    if root.is_local:
        foreign = _S3_OPTIONS if kind.startswith("http") else _HTTP_OPTIONS if kind == "s3" else ()
        return None if storage_options.keys() & foreign else storage_options
    if kind != service(root.url):
        return None
    # That the root is public says nothing of another file, which gets the usual credentials.
    anonymous = (("anon", True), ("token", "anon"))
    return dict(option for option in storage_options.items() if option not in anonymous)


def file_at(url: Location, storage_options: StorageOptions = None) -> tuple[Root, str]:
    """The folder that holds the file at `url`, and the file's key in it."""
    if path := local_path(url):
        # After a link, ".." leads elsewhere than the text suggests.
        path = path.resolve() if ".." in path.parts else path
        return _folder(path.parent, None), path.name
    folder: Any = _folder(url, storage_options)
    return folder, folder.split()


def open_file(
    url: Location, mode: Literal["rb", "wb"] = "rb", storage_options: StorageOptions = None
) -> AbstractContextManager[IO[bytes]]:
    """A file that the user named, at any URL, seekable.

    A written file appears whole or not at all. It keeps its permissions, and a link stays a link.
    """
    if mode == "wb" and (path := local_path(url)):
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a folder or a device. Name a file.")
        url = os.path.realpath(path) if path.is_symlink() else path
    folder, key = file_at(url, storage_options)
    return folder.open(key) if mode == "rb" else folder.writing(key)


def read_document(url: Location, storage_options: StorageOptions = None) -> bytes:
    """A YAML or JSON file; of one that is too large, just enough for `parse` to refuse it."""
    folder, key = file_at(url, storage_options)
    if not folder.is_local:
        return folder.read(key, 0, MAX_BYTES + 1)
    with folder.open(key) as file:  # It may be a pipe.
        return file.read(MAX_BYTES + 1)
