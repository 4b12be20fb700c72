"""A write lock on one dataset. Builds or mirrors that write the same bytes may share it.

_unfinished/<name>.lock        the token of the holder's folder
_unfinished/<name>.<token>/    what the holder is making, its progress, and its staged stores
"""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Self

from spectrove.datasets.metadata import METADATA, UNFINISHED
from spectrove.datasets.schema import Description
from spectrove.datasets.staging import WORK, Place, Staging
from spectrove.errors import InputError, SpectroveError, StorageError
from spectrove.io.roots import Root

REMEDY = "Pass --replace to overwrite it, or use another name or root."
REWORDING = "rewording"
"""The work of changing a dataset's title, licence or credit."""

_LOCK = "lock"
_TOKEN = re.compile("[0-9a-f]{16}")


class OvertakenError(SpectroveError):
    """Another writer of the same name has finished, or has taken over."""


def overtaken(place: Place) -> OvertakenError:
    return OvertakenError(f"Another build or mirror of {place.name} has taken over. Wait for it.")


def unfinished_names(*roots: Root) -> set[str]:
    """The datasets that are being written, or whose writing was cut short."""
    return {child.rpartition(".")[0] for root in roots for child in root.children(UNFINISHED)}


@dataclass(frozen=True)
class Claim:
    """The lock, as one of its holders has it."""

    place: Place
    token: str
    """Random, so that no later holder has the same folder, and the public root learns nothing."""
    salt: str = field(repr=False)
    """For gated truth. Holders share it, so that they write the same digests."""
    resumed: bool = False

    @classmethod
    def take(cls, place: Place, work: str, *, replace: bool) -> Self:
        """Lock a dataset for some `work`, a hash of all that settles the bytes to be written.

        A lock for the same work is shared. One for other work is taken over with `replace`.
        """
        claim = cls._acquire(place, work, replace)
        earlier = {
            token
            for root in place.roots
            for name, _, token in (child.rpartition(".") for child in root.children(UNFINISHED))
            if name == place.name and _TOKEN.fullmatch(token) and token != claim.token
        }
        # Discarding an earlier holder's folder stops it from replacing the dataset.
        for token in earlier if earlier and claim.is_held else ():
            Staging(place, _folder(place, token)).discard()
        return claim

    @classmethod
    def _acquire(cls, place: Place, work: str, replace: bool) -> Self:
        while True:
            if (token := _holder(place)) is None:
                if claim := cls._try_new(place, work, replace):
                    return claim
                continue
            about = place.truth_root.read_if_present(_folder(place, token) + WORK) or b""
            held_for, _, salt = about.decode(errors="replace").partition(" ")
            if held_for == work:
                return cls(place, token, salt, resumed=True)
            if _holder(place) != token:
                continue
            if not replace:
                raise InputError(
                    f"{place.root} has an unfinished build or mirror of {place.name}, with another "
                    f"recipe or layout. {REMEDY}"
                )
            place.root.remove_files([_lock_key(place)])

    @classmethod
    def _try_new(cls, place: Place, work: str, replace: bool) -> Self | None:
        claim = cls(place, secrets.token_hex(8), secrets.token_hex(32))
        try:
            # Hashes of a gated recipe and of its shards stay in the private root.
            place.truth_root.write(claim.folder + WORK, f"{work} {claim.salt}".encode())
            if replace:
                claim.staging.prepare()
        except StorageError:
            if _holder(place) is None:  # Otherwise a quicker writer has removed the folder.
                raise
        is_taken = place.root.create(_lock_key(place), claim.token.encode())
        # A writer that held the lock meanwhile has discarded every other folder.
        if is_taken and claim._has_folder:
            return claim
        claim.release()
        return None

    @property
    def folder(self) -> str:
        return _folder(self.place, self.token)

    @property
    def staging(self) -> Staging:
        return Staging(self.place, self.folder)

    @property
    def is_held(self) -> bool:
        return _holder(self.place) == self.token

    @property
    def _has_folder(self) -> bool:
        return self.place.truth_root.exists(self.folder + WORK)

    def check(self) -> None:
        if not self.is_held:
            raise overtaken(self.place)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Write under the lock. The block ends quietly if another writer finishes or takes over.

        That writer removes the folder, which can make any step fail. So the caller looks
        afterwards at whether the dataset is the one that it wanted.
        """
        try:
            yield
        except InputError:  # Refused work can never be resumed.
            self.release()
            raise
        except SpectroveError:
            if self.is_held and self._has_folder:
                raise

    def release(self) -> None:
        if self.is_held:
            self.place.root.remove_files([_lock_key(self.place)])
        self.staging.discard()

    @classmethod
    def tidy(cls, place: Place, work: str, *, replace: bool = False) -> None:
        """Remove what this same work, or a rewording, left if it was killed just before its end.

        With `replace`, any other unfinished work on the dataset goes too.
        """
        for finished in (work, REWORDING):
            with suppress(InputError):
                cls.take(place, finished, replace=replace).release()
                break


def check_stray_labels(
    place: Place, description: Description, *, gated: bool, replace: bool
) -> bool:
    """Whether an unfinished version left labels in the public root that this one would hide.

    Only a replacement removes them, so without `replace` they are refused.
    """
    names = place.root.children(place.key(truth=False))
    hidden = description.variables.keys() - description.held(truth=False)
    found = METADATA not in names and bool(
        hidden.intersection(names) or (gated and place.root.keys(place.key(truth=True)))
    )
    if found and not replace:
        raise InputError(f"{place.root} has open labels of an unfinished {place.name}. {REMEDY}")
    return found


def _lock_key(place: Place) -> str:
    return f"{UNFINISHED}/{place.name}.{_LOCK}"


def _folder(place: Place, token: str) -> str:
    return f"{UNFINISHED}/{place.name}.{token}/"


def _holder(place: Place) -> str | None:
    content = place.root.read_if_present(_lock_key(place))
    if content is None:
        return None
    token = content.decode(errors="replace")
    return token if _TOKEN.fullmatch(token) else "damaged"
