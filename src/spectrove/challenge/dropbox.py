"""The permissions of an inbox on a shared disk. On S3, `policies` does this work.

entries/        anyone may add a folder, but not list this one or move another's (mode 1733)
entries/TEAM/   made by the team; a default ACL closes it to all but its owner and the organiser
replies/TEAM/   made by the organiser; an ACL lets the owner of entries/TEAM read it

POSIX ACLs are needed because only root can give a file away, and accounts often share a group.
"""

import os
import secrets
import stat
import struct
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from spectrove.challenge.venue import REPLIES, SENT, replies_key, sent_key
from spectrove.errors import InputError
from spectrove.io.roots import Root

_ACCESS, _DEFAULT = "system.posix_acl_access", "system.posix_acl_default"
_READ, _ALL = 0o5, 0o7
# The tags and the version of Linux's binary form of an ACL, from <linux/posix_acl.h>.
_OWNER, _USER, _GROUP, _MASK, _OTHER, _VERSION = 0x01, 0x02, 0x04, 0x10, 0x20, 2
_NO_ID = 0xFFFFFFFF


def set_up(inbox: Root) -> None:
    """Open a local inbox as a drop box. On a disk with no ACLs it is closed to other accounts."""
    if not inbox.is_local:
        return
    top = Path(inbox.url)
    sent, replies = top / SENT, top / REPLIES
    for folder in (sent, replies):
        folder.mkdir(0o700, exist_ok=True)
        if folder.lstat().st_uid != _my_account() or folder.is_symlink():
            raise InputError(f"{folder} is not your own folder. Name a new folder as the inbox.")
        folder.chmod(0o700)
        for team in folder.iterdir():
            if team.lstat().st_uid == _my_account() and team.stat().st_mode & stat.S_IRWXO:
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


def mend(inbox: Root) -> None:
    """Set up a local inbox that an earlier release left open for all to read, or not yet made."""
    if not inbox.is_local or not Path(inbox.url).is_dir():
        return
    sent = Path(inbox.url, SENT)
    if not sent.exists() or sent.stat().st_mode & stat.S_IROTH:
        set_up(inbox)


def accounts(inbox: Root, users: Sequence[str]) -> list[int]:
    """The numeric ids of accounts that are given by name or number."""
    if not users:
        return []
    mend(inbox)
    if not inbox.is_local or not Path(inbox.url, SENT).stat().st_mode & stat.S_ISVTX:
        raise InputError(f"--user needs an inbox on a disk with ACLs, not {inbox}. Leave it out.")
    import pwd

    try:
        return [int(user) if user.isdecimal() else pwd.getpwnam(user).pw_uid for user in users]
    except KeyError as error:
        raise InputError(f"--user: {error.args[0]}. Give an account of this machine.") from None


def assign(inbox: Root, team: str, users: Collection[int]) -> None:
    """Give a team's folders to these accounts. What another account made there is set aside."""
    sent = Path(inbox.url, sent_key(team))
    with suppress(FileNotFoundError):
        if sent.lstat().st_uid != _my_account():
            sent.rename(f"{sent}.{secrets.token_hex(8)}")
    sent.mkdir(0o700, exist_ok=True)
    check_owner(inbox, team)
    for kind in (_DEFAULT, _ACCESS):
        _set_acl(sent, kind, {_my_account(), *users}, _ALL)
    _open_replies(inbox, team, users)


def check_owner(inbox: Root, team: str) -> None:
    """Refuse a team's folder that another account has made, and could read."""
    with suppress(FileNotFoundError):
        if inbox.is_local:
            folder = Path(inbox.url, sent_key(team))
            if (owner := folder.lstat().st_uid) not in (_my_account(), folder.parent.stat().st_uid):
                raise InputError(
                    f"{folder} belongs to the account {owner}. Use that account, or ask the "
                    "organiser for: spectrove challenge invite TEAM --replace --user ACCOUNT"
                )


def make_entries_folder(inbox: Root, team: str) -> None:
    if inbox.is_local:
        # The inherited ACL, and not the umask, settles the mode.
        Path(inbox.url, sent_key(team)).mkdir(parents=True, exist_ok=True)
        check_owner(inbox, team)


def make_replies_folder(inbox: Root, team: str) -> None:
    if not inbox.is_local or Path(inbox.url, replies_key(team)).exists():
        return
    with suppress(FileNotFoundError):
        if (owner := Path(inbox.url, sent_key(team)).lstat().st_uid) != _my_account():
            _open_replies(inbox, team, [owner])
    Path(inbox.url, replies_key(team)).mkdir(0o700, parents=True, exist_ok=True)


def _open_replies(inbox: Root, team: str, users: Collection[int]) -> None:
    """The folder alone says who may read, so that it can be given to other accounts later."""
    folder = Path(inbox.url, replies_key(team))
    folder.mkdir(0o700, exist_ok=True)
    _set_acl(folder, _DEFAULT, [], _READ, others=_READ)
    _set_acl(folder, _ACCESS, users, _READ)
    for reply in folder.iterdir():
        reply.chmod(0o644)


def _set_acl(folder: Path, kind: str, users: Collection[int], rights: int, others: int = 0) -> None:
    """All rights for the owner, `rights` for `users`, and `others` for everyone else."""
    entries = [(_OWNER, _ALL, _NO_ID), *((_USER, rights, user) for user in sorted(set(users)))]
    entries += [(_GROUP, others, _NO_ID), *[(_MASK, rights, _NO_ID)] * bool(users)]
    entries += [(_OTHER, others, _NO_ID)]
    packed = b"".join(struct.pack("<HHI", *entry) for entry in entries)
    os.setxattr(folder, kind, struct.pack("<I", _VERSION) + packed)


def _my_account() -> int:
    return os.geteuid() if hasattr(os, "geteuid") else 0  # Windows gives every file the owner 0.
