"""A root on disk, whose changes hold across a race between processes or a power cut."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from spectrove.errors import GatedError, ListingError, MissingError, StorageError
from spectrove.io.addresses import checked_key
from spectrove.io.base import Root

_DRAFT = ".draft"
"""The ending of files that are still being written, which listings leave out."""
_NO_SYNC = {errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EBADF}


class LocalRoot(Root):
    """A folder on disk. It does without fsspec, which has no atomic write and is slow to import."""

    is_local = True
    threads = min(os.cpu_count() or 1, 16)

    def __init__(self, path: Path, *, durable: bool = True) -> None:
        """A `durable` root waits for the disk after each write. A cache need not."""
        self.path, self.url, self._durable = path, str(path), durable

    def is_within(self, other: Root) -> bool:
        if (is_within := super().is_within(other)) or not isinstance(other, LocalRoot):
            return is_within
        # A bind mount, or a disk that ignores case, gives one folder several real paths.
        for folder in (path := self.path.resolve(), *path.parents):
            with suppress(OSError):
                if folder.samefile(other.path):
                    return True
        return False

    def make_private(self, public: Root) -> None:
        super().make_private(public)
        self._make_folder(self.path, 0o700)
        # On Windows, access lists decide, and the mode says nothing.
        if os.name == "nt" and not public.is_within(self):
            return
        # Closing a folder that holds the public root would lock out that root's readers, and a
        # sticky folder, such as /tmp, is meant for everyone.
        is_shared = public.is_within(self) or self.path.stat().st_mode & stat.S_ISVTX
        if _admits_others(self.path) and not is_shared:
            with suppress(OSError):
                self.path.chmod(0o700)
                self._sync_folder(self.path)
        if all(map(_admits_others, (path := self.path.resolve(), *path.parents))):
            raise GatedError(
                f"Other users can read {self}, and it can't be closed to them. Name a folder "
                "of your own for gated truth, beside the public root."
            )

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
    def writing(self, key: str) -> Iterator[IO[bytes]]:
        """A file that is there passes on its permissions. A link is replaced, and not followed."""
        with self._changing(key) as (path, draft):
            self._make_folder(path.parent)
            with self._new_file(draft, like=path) as file:
                yield file
            draft.replace(path)

    def create(self, key: str, data: bytes) -> bool:
        with self._changing(key) as (path, draft):
            self._make_folder(path.parent)
            with self._new_file(draft) as file:
                file.write(data)
            return _place_unless_taken(draft, path)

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
            for path in (Path(folder, name) for name in names if not name.endswith(_DRAFT)):
                with suppress(FileNotFoundError):
                    found[path.relative_to(self.path).as_posix()] = path.stat().st_size
        return found

    def children(self, prefix: str = "") -> list[str]:
        with suppress(FileNotFoundError, NotADirectoryError):
            return sorted(
                path.name for path in self._path(prefix).iterdir() if path.suffix != _DRAFT
            )
        return []

    def remove(self, key: str) -> None:
        path = self._path(key)
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path, ignore_errors=True)  # Another process may be removing it too.
        else:
            path.unlink(missing_ok=True)
        self._sync_folder(path.parent)

    def copy(self, targets: Mapping[str, str]) -> None:
        for source, target in targets.items():
            origin = self._path(source)
            with self._changing(target, origin) as (path, draft):
                try:
                    os.link(origin, draft)
                except OSError:  # exFAT, many SMB mounts and Google Drive have no hard links.
                    with origin.open("rb") as old, self._new_file(draft, like=origin) as new:
                        shutil.copyfileobj(old, new)
                self._make_folder(path.parent)
                draft.replace(path)

    def move(self, source: str, target: str) -> None:
        with self._changing(target, origin := self._path(source)) as (path, _):
            self._make_folder(path.parent)
            origin.replace(path)
        self._sync_folder(origin.parent)

    @contextmanager
    def _changing(self, key: str, source: Path | None = None) -> Iterator[tuple[Path, Path]]:
        """The path of `key` and a name for its draft, for a block that puts a file in its place.

        The draft of a copy lies beside its `source`, so removing that folder stops the copy.
        """
        path = self._path(key)
        draft = draft_beside(source or path)
        try:
            yield path, draft
            self._sync_folder(path.parent)
        except OSError as error:
            if error.strerror is None:
                raise
            if source and isinstance(error, FileNotFoundError):
                raise MissingError(f"{source} does not exist.") from error
            raise StorageError(
                f"Can't write {path}: {error.strerror}. Make room or choose another place, and "
                "try again."
            ) from error
        finally:
            with suppress(OSError):
                draft.unlink()

    @contextmanager
    def _new_file(self, path: Path, like: Path | None = None) -> Iterator[IO[bytes]]:
        """Create a file, with the owner, group and mode of `like` if that is a regular file."""
        old = None
        with suppress(FileNotFoundError):
            if like and os.name != "nt" and stat.S_ISREG((status := like.lstat()).st_mode):
                old = status
        flags = os.O_RDWR | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
        descriptor = os.open(path, flags, 0o600 if old else 0o666)
        try:
            if old:
                # Only root may give a file away, and some mounts have no permissions at all.
                for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
                    with suppress(OSError):
                        os.fchown(descriptor, owner, group)
                with suppress(OSError):
                    os.fchmod(descriptor, old.st_mode & 0o777)
            # A library may close the file that it is given.
            with os.fdopen(descriptor, "r+b", closefd=False) as file:
                yield file
        finally:
            self._close(descriptor)

    def _make_folder(self, folder: Path, mode: int = 0o777) -> None:
        """Make a folder and its parents, so that they outlast a power cut."""
        if not folder.is_dir():
            if folder.parent != folder:
                self._make_folder(folder.parent)
            folder.mkdir(mode, exist_ok=True)
            self._sync_folder(folder.parent)

    def _sync_folder(self, folder: Path) -> None:
        """Wait until the names in a folder are on the disk."""
        # Windows opens no folder, and another process may have just removed this one.
        with suppress(PermissionError, FileNotFoundError):
            self._close(os.open(folder, os.O_RDONLY))

    def _close(self, descriptor: int) -> None:
        """Close a file once it is on the disk, if its file system can tell."""
        try:
            if self._durable:
                os.fsync(descriptor)
        except OSError as error:
            if error.errno not in _NO_SYNC:
                raise
        finally:
            os.close(descriptor)


def draft_beside(path: Path) -> Path:
    return path.with_name(f".{os.urandom(8).hex()}{_DRAFT}")


def _admits_others(folder: Path) -> bool:
    """Whether other users can enter. A group that `chmod 2770` lets in does not count."""
    mode = folder.stat().st_mode
    return bool(mode & stat.S_IRWXO or (mode & stat.S_IRWXG and not mode & stat.S_ISGID))


def _place_unless_taken(draft: Path, path: Path) -> bool:
    """Give a finished draft the name `path`, unless that exists. One of racing callers wins.

    Without hard links, callers take turns by renaming a folder that holds their draft, which
    fails while a folder of that name holds a file. Whoever finds the turn taken puts that draft
    in place for its holder, so a holder that was killed blocks nobody.
    """
    try:
        os.link(draft, path)
        return True
    except OSError as error:
        if isinstance(error, FileExistsError):
            return False
    turn, mine = path.with_name(f".{path.name}.turn{_DRAFT}"), draft_beside(path)
    mine.mkdir()
    try:
        draft.rename(mine / draft.name)
        while not os.path.lexists(path):
            try:
                mine.rename(turn)
            except OSError as error:
                is_taken = error.errno in (errno.ENOTEMPTY, errno.EEXIST)
                if not (is_taken or turn.exists() or path.exists()):
                    raise
                _finish_turn(turn, path)
                continue
            _finish_turn(turn, path)
            with suppress(FileNotFoundError):
                (turn / draft.name).unlink()  # Only a draft that came too late is still there.
                return False
            return path.exists()
        return False
    finally:
        shutil.rmtree(mine, ignore_errors=True)
        with suppress(OSError):
            turn.rmdir()


def _finish_turn(turn: Path, path: Path) -> None:
    with suppress(FileNotFoundError):
        # Listed first: while this draft is still there, nobody else can have made `path`.
        for waiting in list(turn.glob(f".[0-9a-f]*{_DRAFT}")):
            if not os.path.lexists(path):
                waiting.rename(path)
    with suppress(OSError):
        turn.rmdir()
