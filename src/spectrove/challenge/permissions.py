"""Keeping teams out of each other's entries: by policies on S3, and by ACLs on a shared disk.

On a disk, the inbox is a drop box:

entries/        anyone may add a folder, but not list this one or move another's (mode 1733)
entries/TEAM/   made by the team; a default ACL closes it to all but its owner and the organiser
replies/TEAM/   made by the organiser; an ACL lets the owner of entries/TEAM read it

POSIX ACLs are needed because only root can give a file away, and accounts often share a group.
"""

import errno
import os
import secrets
import stat
import struct
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from spectrove.errors import InputError, MissingError, StorageError
from spectrove.io.local import LocalRoot
from spectrove.io.roots import Root

SENT, REPLIES = "entries", "replies"
"""The inbox's two folders. A team writes to its part of the first, and reads that of the second."""

_NO_PIPES_OR_LINKS = sum(getattr(os, flag, 0) for flag in ("O_NONBLOCK", "O_NOFOLLOW", "O_BINARY"))
_ACCESS, _DEFAULT = "system.posix_acl_access", "system.posix_acl_default"
_READ, _ALL = 0o5, 0o7
# The tags and the version of Linux's binary form of an ACL, from <linux/posix_acl.h>.
_OWNER, _USER, _GROUP, _MASK, _OTHER, _VERSION = 0x01, 0x02, 0x04, 0x10, 0x20, 2
_NO_ID = 0xFFFFFFFF
_S3_READ = ["s3:GetObject"]
_S3_WRITE = ["s3:GetObject", "s3:PutObject", "s3:AbortMultipartUpload"]


def s3_policy(public: str, inbox: str, *, private: str = "", team: str = "") -> dict[str, Any]:
    """The organiser may do all in the three places. A `team` reads, and writes only its entries."""
    sent, replies = (f"{inbox.rstrip('/')}/{folder}/{team}" for folder in (SENT, REPLIES))
    grants = [(public, _S3_READ), (sent, _S3_WRITE), (replies, _S3_READ)]
    if not team:
        grants = [(url, [*_S3_WRITE, "s3:DeleteObject"]) for url in (public, inbox, private)]
    statements = []
    for url, actions in grants:
        if url.startswith("s3://"):
            bucket, _, path = url.removeprefix("s3://").partition("/")
            arn, keys = f"arn:aws:s3:::{bucket}", f"{path.strip('/')}/*".lstrip("/")
            objects = {"Effect": "Allow", "Action": actions, "Resource": [f"{arn}/{keys}"]}
            listing = {"Effect": "Allow", "Action": ["s3:ListBucket"], "Resource": [arn]}
            below = {"Condition": {"StringLike": {"s3:prefix": [keys]}}} if keys != "*" else {}
            statements += [objects, listing | below]
    if not statements:
        raise InputError("Policies are for s3:// addresses. Give folders their own permissions.")
    return {"Version": "2012-10-17", "Statement": statements}


class DropBox(LocalRoot):
    """An inbox on a disk that several accounts share."""

    def open(self, key: str, limit: int | None = None) -> IO[bytes]:
        """Open plain files alone. A named pipe would never end, and a link may be to anything."""
        try:
            descriptor = os.open(self._path(key), os.O_RDONLY | _NO_PIPES_OR_LINKS)
        except (FileNotFoundError, NotADirectoryError):
            raise MissingError(f"{self._path(key)} does not exist.") from None
        except OSError as error:
            if error.errno not in (errno.ELOOP, errno.ENXIO):
                raise StorageError(f"Can't read {self._path(key)}: {error.strerror}.") from error
        else:
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                return os.fdopen(descriptor, "rb")
            os.close(descriptor)
        raise InputError(f"{self._path(key).name} is no plain file. Submit it again.")

    def children(self, prefix: str = "") -> list[str]:
        """A link lists nothing, or a team could have the organiser read another's folder."""
        return [] if self._path(prefix).is_symlink() else super().children(prefix)

    def set_up(self) -> None:
        """Set the permissions. On a disk with no ACLs the inbox is closed to other accounts."""
        top, sent, replies = self.path, self.path / SENT, self.path / REPLIES
        for folder in (sent, replies):
            folder.mkdir(0o700, exist_ok=True)
            if not _is_mine(folder) or folder.is_symlink():
                raise InputError(f"{folder} is not your own folder. Name a new one as the inbox.")
            folder.chmod(0o700)
            for team in folder.iterdir():
                if _is_mine(team) and team.stat().st_mode & stat.S_IRWXO:
                    team.chmod(0o700)
        try:
            _set_acl(sent, _DEFAULT, [_my_account()], _ALL)
        except (OSError, AttributeError):
            warnings.warn(
                f"{top} is on a disk with no POSIX ACLs, so only your own account can submit. For "
                "other accounts, name another disk or an s3:// inbox.",
                stacklevel=1,
            )
            return
        # Whoever can write in the top folder could swap the two below it.
        mode = stat.S_IMODE(top.stat().st_mode)
        wanted = (mode if mode & stat.S_ISVTX else mode & ~0o022) | 0o011
        if wanted != mode:
            if _my_account() not in (0, top.stat().st_uid):
                raise InputError(f"{top} is another account's folder. Name a new one as the inbox.")
            top.chmod(wanted)
        for folder, mode in ((replies, 0o711), (sent, 0o1733)):
            _set_acl(folder, _ACCESS, [], 0)  # In place of any that it has inherited.
            folder.chmod(mode)

    def upgrade(self) -> None:
        """Set up an inbox that an earlier release left open for all to read, or not yet made."""
        sent = self.path / SENT
        if self.path.is_dir() and (not sent.exists() or sent.stat().st_mode & stat.S_IROTH):
            self.set_up()

    def assign(self, team: str, users: Collection[int]) -> None:
        """Give a team's folders to these accounts. What another account made there is set aside."""
        sent = self.path / SENT / team
        with suppress(FileNotFoundError):
            if not _is_mine(sent):
                sent.rename(f"{sent}.{secrets.token_hex(8)}")
        sent.mkdir(0o700, exist_ok=True)
        self.check_owner(team)
        for kind in (_DEFAULT, _ACCESS):
            _set_acl(sent, kind, {_my_account(), *users}, _ALL)
        self._open_replies(team, users)

    def check_owner(self, team: str) -> None:
        """Refuse a team's folder that another account has made, and could read."""
        folder = self.path / SENT / team
        with suppress(FileNotFoundError):
            if (owner := folder.lstat().st_uid) not in (_my_account(), folder.parent.stat().st_uid):
                raise InputError(
                    f"{folder} belongs to the account {owner}. Use that account, or ask the "
                    "organiser for: spectrove challenge invite TEAM --replace --user ACCOUNT"
                )

    @contextmanager
    def writing(self, key: str) -> Iterator[IO[bytes]]:
        """A file in a team's folder. That folder is first made, with the right permissions."""
        part, team, *_ = key.split("/")
        folder = self.path / part / team
        if part == SENT:
            folder.mkdir(parents=True, exist_ok=True)  # The inherited ACL settles its mode.
            self.check_owner(team)
        elif not folder.exists():
            with suppress(FileNotFoundError):
                if not _is_mine(sent := self.path / SENT / team):
                    self._open_replies(team, [sent.lstat().st_uid])
            folder.mkdir(0o700, parents=True, exist_ok=True)
        with super().writing(key) as file:
            yield file

    def _open_replies(self, team: str, users: Collection[int]) -> None:
        """The folder alone says who may read, so that it can be given to other accounts later."""
        folder = self.path / REPLIES / team
        folder.mkdir(0o700, exist_ok=True)
        _set_acl(folder, _DEFAULT, [], _READ, others=_READ)
        _set_acl(folder, _ACCESS, users, _READ)
        for reply in folder.iterdir():
            reply.chmod(0o644)


def account_ids(inbox: Root, users: Sequence[str]) -> list[int]:
    """The numeric ids of accounts that are given by name or number."""
    if not inbox.is_local or not Path(inbox.url, SENT).stat().st_mode & stat.S_ISVTX:
        raise InputError(f"--user needs an inbox on a disk with ACLs, not {inbox}. Leave it out.")
    import pwd  # Windows has none.

    try:
        return [int(user) if user.isdecimal() else pwd.getpwnam(user).pw_uid for user in users]
    except KeyError as error:
        raise InputError(f"--user: {error.args[0]}. Give an account of this machine.") from None


def _set_acl(folder: Path, kind: str, users: Collection[int], rights: int, others: int = 0) -> None:
    """All rights for the owner, `rights` for `users`, and `others` for everyone else."""
    entries = [(_OWNER, _ALL, _NO_ID), *((_USER, rights, user) for user in sorted(set(users)))]
    entries += [(_GROUP, others, _NO_ID), *([(_MASK, rights, _NO_ID)] if users else [])]
    entries += [(_OTHER, others, _NO_ID)]
    packed = b"".join(struct.pack("<HHI", *entry) for entry in entries)
    os.setxattr(folder, kind, struct.pack("<I", _VERSION) + packed)


def _is_mine(path: Path) -> bool:
    return path.lstat().st_uid == _my_account()


def _my_account() -> int:
    return os.geteuid() if hasattr(os, "geteuid") else 0  # Windows gives every file the owner 0.
