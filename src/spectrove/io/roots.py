"""A folder at any URL, with the few operations that disks and object stores have in common."""

import os
import posixpath
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal, TypeVar

from spectrove.documents import MAX_BYTES
from spectrove.errors import (
    GatedError,
    InputError,
    IntegrityError,
    ListingError,
    MissingError,
    StorageError,
    UnsupportedError,
    without_credentials,
)
from spectrove.io import disk

T = TypeVar("T")
R = TypeVar("R")
Location = str | os.PathLike[str]
StorageOptions = Mapping[str, Any] | None

_DEFAULT_ROOT = "data"
_PARALLEL_REQUESTS = 12
_SCHEME_ALIASES = {"s3a": "s3", "gcs": "gs", "abfs": "az", "abfss": "az"}
_OBJECT_STORES = {"s3", "gs", "az"}
_S3_OPTIONS = {"key", "secret", "token", "profile", "endpoint_url", "anon"}
_HTTP_OPTIONS = {"headers", "auth", "cookies"}
_MAX_DOCUMENT_BYTES = 64 << 20


def public_url(url: Location) -> str:
    """`url` without the parts that can hold credentials.

    >>> public_url("https://me:secret@example.org/a.csv?signature=secret")
    'https://example.org/a.csv'
    """
    return without_credentials(os.fspath(url))


def is_file_name(name_or_url: Location) -> bool:
    """Whether a user means a document's address, and not the name of a dataset or contract."""
    text = os.fspath(name_or_url)
    return text.lower().endswith((".yaml", ".yml", ".json")) or Path(text).name != text


def local_path(url: Location) -> Path | None:
    """The absolute path that `url` names, if it is on this machine."""
    text = re.sub(r"^(file|local)://", "", os.fspath(url))
    # Unlike `Path`'s, this leaves alone a name such as "~draft.yaml", which is nobody's home.
    return None if "://" in text else Path(os.path.expanduser(text)).absolute()  # noqa: PTH111


class Root(ABC):
    """A folder of files named by relative keys. Make one with `Root.at`. It can be pickled."""

    url: str
    """Its address, safe to show."""
    is_default = False
    """Whether it is `./data` because the user named no root."""
    makes_commits = False
    """Whether each change is a commit, of which a server allows only so many."""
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
        elif isinstance(root, LocalRoot):
            # Beside the root and not in it, so that copying the root leaks nothing.
            beside = Path(f"{root.path.resolve()}.private")
            is_anothers = os.access(beside, os.F_OK) and not os.access(beside, os.X_OK)
            if not is_anothers:
                root._private = LocalRoot(beside)
        if (cache := cache or os.environ.get("SPECTROVE_CACHE")) and not root.is_local:
            path = local_path(cache)
            root.cache = LocalRoot(path, is_durable=False) if path else _folder(cache, None)
        return root

    @property
    def is_local(self) -> bool:
        return isinstance(self, LocalRoot)

    @property
    def threads(self) -> int:
        """How many threads suit reading from it."""
        return min(os.cpu_count() or 1, 16) if self.is_local else _PARALLEL_REQUESTS

    if not TYPE_CHECKING:
        # TRANSITION: lets callers that still pass a Root where a Context is due keep running.
        def __getattr__(self, name: str):
            if name not in ("root", "dataset", "has", "side_files", "options_for", "storage_options", "registry", "forget"):  # fmt: skip  # noqa: E501
                raise AttributeError(name)
            from spectrove.datasets.context import Context

            return getattr(Context(self), name)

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

    def _place(self) -> list[str]:
        """The steps to what shares its readers, the same for every spelling of its address."""
        url = self.url.rpartition("::")[2]
        if path := self.url if self.is_local else local_path(url):
            return re.split(r"[\\/]+", os.path.normcase(os.path.realpath(path)).rstrip("\\/"))
        scheme, _, rest = url.partition("://")
        steps = posixpath.normpath(f"/{rest}").strip("/").split("/")
        return [_SCHEME_ALIASES.get(scheme, scheme), *filter(None, steps)]

    def is_within(self, other: "Root") -> bool:
        """Whether it is `other`, or lies in it."""
        outer = other._place()
        if self._place()[: len(outer)] == outer:
            return True
        if not (isinstance(self, LocalRoot) and isinstance(other, LocalRoot)):
            return False
        # A bind mount, or a disk that ignores case, gives one folder several real paths.
        for folder in (path := self.path.resolve(), *path.parents):
            with suppress(OSError):
                if folder.samefile(other.path):
                    return True
        return False

    def make_private(self, public: "Root") -> None:
        """Make it ready for gated truth, which readers of `public` must not reach."""
        if self.is_within(public):
            raise GatedError(f"The private root, {self}, lies in {public}. Keep them apart.")
        if isinstance(self, LocalRoot):
            disk.make_folder(self.path, 0o700)
            # Closing a folder that holds the public root would lock out that root's readers.
            close = disk.is_closed if public.is_within(self) else disk.close_to_others
            if not close(self.path):
                raise GatedError(
                    f"Other users can read {self}, and it can't be closed to them. Name a folder "
                    "of your own for gated truth, beside the public root."
                )
        self.make()
        if self.is_public():
            raise GatedError(f"Anyone can read {self}. Name a private place for gated truth.")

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

    def remove_files(self, keys: Sequence[str]) -> None:
        """Remove some files, if they are there."""
        in_parallel(self._remove_file, keys, self)

    def _remove_file(self, key: str) -> None:
        self.remove(key)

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


def checked_key(key: str) -> str:
    """`key`, unless it leads out of its root."""
    if key.startswith("/") or "\\" in key or ".." in key.split("/"):
        raise InputError(f"The path {key!r} leads out of its folder, so it is refused.")
    return key


class LocalRoot(Root):
    """A folder on disk. It does without fsspec, which has no atomic write and is slow to import."""

    def __init__(self, path: Path, *, is_durable: bool = True) -> None:
        self._is_durable = is_durable
        self.path = path
        self.url = str(path)

    def _path(self, key: str) -> Path:
        return self.path / checked_key(key)

    def open(self, key: str, limit: int | None = None) -> IO[bytes]:
        try:
            return self._path(key).open("rb")
        except (FileNotFoundError, NotADirectoryError):
            raise MissingError(f"{self._path(key)} does not exist. Check the path.") from None
        except OSError as error:
            raise StorageError(
                f"Can't read {self._path(key)}: {error.strerror}. Name a file that you can read."
            ) from error

    def read(self, key: str, start: int = 0, stop: int | None = None) -> bytes:
        with self.open(key) as file:
            size = os.fstat(file.fileno()).st_size
            file.seek(min(start, size))
            return file.read(max(min(size, size if stop is None else stop) - start, 0))

    @contextmanager
    def _draft(self, key: str) -> Iterator[Path]:
        """A name beside `key`, for a file that the block writes and puts in its place."""
        path = self._path(key)
        draft = disk.draft_beside(path)
        try:
            if self._is_durable:
                disk.make_folder(path.parent)
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
            yield draft
            if self._is_durable:
                disk.sync_folder(path.parent)
        except OSError as error:
            if error.strerror is None:
                raise
            raise StorageError(
                f"Can't write {path}: {error.strerror}. Make room or choose another place, and "
                "try again."
            ) from error
        finally:
            with suppress(OSError):
                draft.unlink()

    @contextmanager
    def writing(self, key: str) -> Iterator[IO[bytes]]:
        """A file that is there passes on its permissions. A link is replaced, and not followed."""
        with self._draft(key) as draft:
            with disk.new_file(draft, self._path(key), durable=self._is_durable) as file:
                yield file
            draft.replace(self._path(key))

    def write(self, key: str, data: bytes) -> None:
        with self.writing(key) as file:
            file.write(data)

    def create(self, key: str, data: bytes) -> bool:
        with self._draft(key) as draft:
            with disk.new_file(draft, durable=self._is_durable) as file:
                file.write(data)
            return disk.place_unless_taken(draft, self._path(key))

    def exists(self, key: str) -> bool:
        return self._path(key).is_file()

    def modified(self, key: str) -> float:
        with self.open(key) as file:
            status = os.fstat(file.fileno())
        return max(status.st_mtime, status.st_ctime)  # Anyone can set the first back.

    def sizes(self, prefix: str = "") -> dict[str, int]:
        def refuse(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError | NotADirectoryError):
                raise ListingError(f"Can't list {error.filename}: {error.strerror}.") from error

        found = {}
        for folder, _, names in os.walk(self._path(prefix), onerror=refuse):
            for path in (Path(folder, name) for name in names if not name.endswith(disk.DRAFT)):
                with suppress(FileNotFoundError):
                    found[path.relative_to(self.path).as_posix()] = path.stat().st_size
        return found

    def children(self, prefix: str = "") -> list[str]:
        with suppress(FileNotFoundError, NotADirectoryError):
            return sorted(p.name for p in self._path(prefix).iterdir() if p.suffix != disk.DRAFT)
        return []

    def remove(self, key: str) -> None:
        path = self._path(key)
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path, ignore_errors=True)  # Another process may be removing it too.
        else:
            path.unlink(missing_ok=True)
        disk.sync_folder(path.parent)

    def copy(self, targets: Mapping[str, str]) -> None:
        for source, target in targets.items():
            # Beside the source, so that removing its folder also stops a copy that is under way.
            draft = disk.draft_beside(self._path(source))
            try:
                with self._changing(source, target):
                    disk.link_or_copy(self._path(source), draft)
                    self._rename(draft, self._path(target))
            finally:
                with suppress(OSError):
                    draft.unlink()  # Renaming does nothing if both names are links to one file.

    def move(self, source: str, target: str) -> None:
        with self._changing(source, target):
            self._rename(self._path(source), self._path(target))
            disk.sync_folder(self._path(source).parent)

    def _rename(self, source: Path, target: Path) -> None:
        disk.make_folder(target.parent)
        source.replace(target)
        disk.sync_folder(target.parent)

    @contextmanager
    def _changing(self, source: str, target: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:
            raise MissingError(f"{self._path(source)} does not exist.") from error
        except OSError as error:
            raise StorageError(f"Can't write {self._path(target)}: {error.strerror}.") from error


def _folder(url: Location, storage_options: StorageOptions) -> Root:
    if path := local_path(url):
        return LocalRoot(path)
    from spectrove.io.backends import remote_root

    return remote_root(os.fspath(url), storage_options)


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
    return {name: x for name, x in storage_options.items() if (name, x) not in anonymous}


def service(url: Location) -> str:
    """Who receives the credentials for an address: an object store, or one host and port."""
    *layers, last = re.split(r"::(?=\w+://)", os.fspath(url))
    scheme = last.partition("://")[0]
    if (scheme := _SCHEME_ALIASES.get(scheme, scheme)) not in _OBJECT_STORES:
        host = re.split("[/?#]", last.partition("://")[2])[0].rpartition("@")[2].lower()
        scheme += "://" + host.removesuffix({"http": ":80", "https": ":443"}.get(scheme, ""))
    return "::".join([*(layer.partition("://")[0] for layer in layers), scheme])


def file_at(url: Location, storage_options: StorageOptions = None) -> tuple[Root, str]:
    """The folder that holds the file at `url`, and the file's key in it."""
    if path := local_path(url):
        # After a link, ".." leads elsewhere than the text suggests.
        path = path.resolve() if ".." in path.parts else path
        return LocalRoot(path.parent), path.name
    from spectrove.io.backends import remote_root

    folder = remote_root(os.fspath(url), storage_options)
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
