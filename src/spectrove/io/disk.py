"""Steps on a local file system that must hold across a race or a power cut."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

DRAFT = ".draft"
"""The ending of files that are still being written, which listings leave out."""

_NO_SYNC = {errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EBADF}


def draft_beside(path: Path) -> Path:
    return path.with_name(f".{os.urandom(8).hex()}{DRAFT}")


def sync(descriptor: int) -> None:
    """Wait until an open file is on the disk, if its file system can tell."""
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _NO_SYNC:
            raise


def sync_folder(folder: Path) -> None:
    """Wait until the names in a folder are on the disk."""
    # Windows opens no folder, and another process may have just removed this one.
    with suppress(PermissionError, FileNotFoundError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)


def make_folder(folder: Path, mode: int = 0o777) -> None:
    """Make a folder and its parents, so that they outlast a power cut."""
    if not folder.is_dir():
        if folder.parent != folder:
            make_folder(folder.parent)
        folder.mkdir(mode, exist_ok=True)
        sync_folder(folder.parent)


@contextmanager
def new_file(path: Path, like: Path | None = None, *, durable: bool = True) -> Iterator[IO[bytes]]:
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
        if durable:
            sync(descriptor)
    finally:
        os.close(descriptor)


def close_to_others(folder: Path) -> bool:
    """Let only its owner into a folder. False if others can still enter it."""
    if os.name == "nt":  # Access lists decide there, and the mode says nothing.
        return True
    # A sticky folder, such as /tmp, is meant for everyone.
    if _admits_others(folder) and not folder.stat().st_mode & stat.S_ISVTX:
        with suppress(OSError):
            folder.chmod(0o700)
            sync_folder(folder)
    return is_closed(folder)


def is_closed(folder: Path) -> bool:
    """Whether a folder, or one above it, keeps other users out."""
    folder = folder.resolve()
    return not all(map(_admits_others, (folder, *folder.parents)))


def _admits_others(folder: Path) -> bool:
    """A group is no stranger where the folder is set up for it, as by `chmod 2770`."""
    mode = folder.stat().st_mode
    return bool(mode & stat.S_IRWXO or (mode & stat.S_IRWXG and not mode & stat.S_ISGID))


def link_or_copy(source: Path, target: Path) -> None:
    """exFAT, many SMB mounts and Google Drive have no hard links."""
    try:
        os.link(source, target)
    except OSError:
        with source.open("rb") as original, new_file(target, like=source) as copy:
            shutil.copyfileobj(original, copy)


def place_unless_taken(draft: Path, path: Path) -> bool:
    """Give a finished draft the name `path`, unless that exists. One of racing callers wins."""
    try:
        os.link(draft, path)
    except FileExistsError:
        return False
    except OSError:
        return _place_without_links(draft, path)
    return True


def _place_without_links(draft: Path, path: Path) -> bool:
    """Take turns by renaming a folder, which fails while the folder of that name holds a file.

    The file is the holder's draft, under a name of its own. Whoever finds the turn taken puts
    that draft in place for its holder, so a holder that was killed blocks nobody.
    """
    turn, mine = path.with_name(f".{path.name}.turn{DRAFT}"), draft_beside(path)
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
        for waiting in list(turn.glob(f".[0-9a-f]*{DRAFT}")):
            if not os.path.lexists(path):
                waiting.rename(path)
    with suppress(OSError):
        turn.rmdir()
