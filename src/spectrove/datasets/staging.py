"""The write lock on a dataset, and replacing a dataset so that one whole version is always there.

    _unfinished/<name>.lock        the token of the holder's folder
    _unfinished/<name>.<token>/    what the holder is making, its progress, and its staged stores

Object stores can't rename a folder. So the new stores are staged in a folder of their own, and:

1. A redirect to that folder is moved over the public store's `zarr.json`. From this one step on,
   readers get the new version, from the staging folder.
2. Each store's files are copied into place, the truth's first, and each `zarr.json` last.
3. The staging folder is removed.

Any number of processes may take these steps at once, or go on after one that was killed. A slow one
only ever writes what it moves or copies out of the staging folder: the redirects are made before
anyone else knows the folder, and can be moved only once.
"""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Self

from spectrove.datasets import metadata
from spectrove.datasets.manifest import Manifest, store_key
from spectrove.datasets.metadata import METADATA, UNFINISHED, file_names, read_manifest
from spectrove.datasets.schema import Description
from spectrove.errors import GatedError, InputError, MissingError, SpectroveError, StorageError
from spectrove.io.roots import Root

REPLACE_HINT = "Pass --replace to overwrite it, or use another name or root."
REWORDING = "rewording"
"""The work of changing a dataset's title, licence or credit."""

_WORK = "work"
"""The file of a staging folder that says what is being made. It lies in the truth's root."""
_TOKEN = re.compile("[0-9a-f]{16}")


class ConflictError(InputError):
    """A root holds something else under a name, and may not overwrite it without `replace`."""

    def __str__(self) -> str:
        return f"{self.args[0]}. {REPLACE_HINT}"


class OvertakenError(SpectroveError):
    """Another writer of the same name has finished, or has taken over."""


@dataclass(frozen=True)
class DatasetPlace:
    """Where a dataset's two stores belong. `truth_root` is the private root if truth is gated."""

    name: str
    root: Root
    truth_root: Root

    def root_of(self, truth: bool) -> Root:
        return self.truth_root if truth else self.root

    def key(self, truth: bool) -> str:
        return store_key(self.name, truth=truth)

    @property
    def roots(self) -> list[Root]:
        return list(dict.fromkeys([self.truth_root, self.root]))

    def manifest(self, truth: bool) -> Manifest | None:
        return read_manifest(self.root_of(truth), self.key(truth))

    def redirected_to(self, truth: bool) -> str:
        return metadata.redirected_to(self.root_of(truth), self.key(truth))

    @property
    def lock_key(self) -> str:
        return f"{UNFINISHED}/{self.name}.lock"

    def folder(self, token: str) -> str:
        return f"{UNFINISHED}/{self.name}.{token}/"

    def holder(self) -> str | None:
        """The folder of whoever holds the lock."""
        if (content := self.root.read_if_present(self.lock_key)) is None:
            return None
        token = content.decode(errors="replace")
        return self.folder(token if _TOKEN.fullmatch(token) else "damaged")

    def overtaken(self) -> OvertakenError:
        return OvertakenError(f"Another build or mirror has taken over {self.name}. Wait for it.")

    def finish_replacement(self) -> None:
        """Complete a replacement that has begun, if there is one."""
        for truth in (False, True):
            if folder := self.redirected_to(truth):
                Staging(self, folder).finish()

    def has_stray_labels(self, description: Description, *, gated: bool, replace: bool) -> bool:
        """Whether an unfinished version left labels in the public root that this one would hide.

        Only a replacement removes them, so without `replace` they are refused.
        """
        names = self.root.children(self.key(truth=False))
        hidden = description.variables.keys() - description.held(truth=False)
        found = METADATA not in names and bool(
            hidden.intersection(names) or (gated and self.root.keys(self.key(truth=True)))
        )
        if found and not replace:
            raise ConflictError(f"{self.root} has open labels of an unfinished {self.name}")
        return found


@dataclass(frozen=True)
class Staging:
    """A folder, of the same name in both roots, where a dataset's next version is put together."""

    place: DatasetPlace
    folder: str

    def replace_with(self, manifests: list[Manifest]) -> None:
        """Put the staged stores, whose manifests these are, in place of the dataset's."""
        for manifest in manifests:
            metadata.check_listing(self.place.root_of(manifest.truth), manifest, self.folder)
        self._redirect(truth=all(manifest.truth for manifest in manifests))
        self.finish()

    def finish(self) -> None:
        """Copy the staged stores into place, if the dataset redirects to them."""
        if not self._is_redirected(truth=False) and not self._is_redirected(truth=True):
            return
        staging = self._with_its_own_roots()
        with suppress(MissingError):  # Another process has finished, and removed the folder.
            for truth in (True, False):
                root, key = staging.place.root_of(truth), self.place.key(truth)
                if manifest := read_manifest(root, key, self.folder):
                    staging._install(root, manifest)

    def _with_its_own_roots(self) -> "Staging":
        """The staged version may be gated where the caller's is open, or the other way round."""
        root = self.place.root
        for truth_root in [*self.place.roots, *([root.private] if root.has_private else [])]:
            if truth_root.exists(self.folder + _WORK):
                return Staging(DatasetPlace(self.place.name, root, truth_root), self.folder)
        if self._is_redirected(truth=False) and root.keys(self.folder.rstrip("/")):
            raise GatedError(
                f"The replacement of {self.place.name} in {root} was cut short, and its truth is "
                "in a private root. Run that command again, with the same private root."
            )
        return self

    def discard(self) -> None:
        """Remove the folder, after completing a replacement from it that can't be stopped."""
        for truth in (False, True):
            self.place.root_of(truth).remove_files([self._redirect_key(truth)])
            if self._is_redirected(truth):
                self.finish()
        for root in self.place.roots:
            root.remove(self.folder.rstrip("/"))

    def _redirect_key(self, truth: bool) -> str:
        return self.folder + ("truth-redirect" if truth else "public-redirect")

    def _redirect(self, truth: bool) -> None:
        target = f"{self.place.key(truth)}/{METADATA}"
        with suppress(MissingError):  # It has been moved already, or the work was taken over.
            self.place.root_of(truth).move(self._redirect_key(truth), target)

    def _is_redirected(self, truth: bool) -> bool:
        return self.place.redirected_to(truth) == self.folder

    def _install(self, root: Root, manifest: Manifest) -> None:
        self._redirect(manifest.truth)
        *files, group = keys = [f"{manifest.key}/{name}" for name in file_names(manifest)]
        outdated = metadata.outdated_files(root, manifest, keys)
        if self._is_redirected(manifest.truth):
            root.remove_files(sorted(outdated))
            root.copy({self.folder + key: key for key in files})
            root.copy({self.folder + group: group})


@dataclass(frozen=True)
class WriteLock(Staging):
    """The lock on a dataset, with its folder. Writers of the same bytes may share it.

    The folder's name is random, so that no later holder has it, and it tells readers nothing.
    """

    salt: str = field(repr=False)
    """For gated truth. Holders share it, so that they write the same digests."""
    resumed: bool = False

    @classmethod
    def take(cls, place: DatasetPlace, work: str, *, replace: bool) -> Self:
        """Lock a dataset for some `work`, a hash of all that determines the bytes to be written.

        A lock for the same work is shared. One for other work is taken over with `replace`.
        """
        lock = cls._acquire(place, work, replace)
        names = (name for root in place.roots for name in root.children(UNFINISHED))
        tokens = (name.removeprefix(f"{place.name}.") for name in names)
        earlier = set(map(place.folder, filter(_TOKEN.fullmatch, tokens))) - {lock.folder}
        # Discarding an earlier holder's folder stops it from replacing the dataset.
        if earlier and lock.is_held:
            for folder in earlier:
                Staging(place, folder).discard()
        return lock

    @classmethod
    def _acquire(cls, place: DatasetPlace, work: str, replace: bool) -> Self:
        while True:
            if (folder := place.holder()) is None:
                if lock := cls._try_new(place, work, replace):
                    return lock
                continue
            about = place.truth_root.read_if_present(folder + _WORK) or b""
            held_for, _, salt = about.decode(errors="replace").partition(" ")
            if held_for == work:
                return cls(place, folder, salt, resumed=True)
            if place.holder() != folder:
                continue
            if not replace:
                raise ConflictError(
                    f"{place.root} has an unfinished build or mirror of {place.name}, with another "
                    "recipe or layout"
                )
            place.root.remove_files([place.lock_key])

    @classmethod
    def _try_new(cls, place: DatasetPlace, work: str, replace: bool) -> Self | None:
        token = secrets.token_hex(8)
        lock = cls(place, place.folder(token), secrets.token_hex(32))
        try:
            # Hashes of a gated recipe and of its shards stay in the private root.
            place.truth_root.write(lock.folder + _WORK, f"{work} {lock.salt}".encode())
            # Without the redirects, staged stores can never replace the dataset's.
            for truth in (False, True) if replace else ():
                redirect = metadata.redirect(lock.folder)
                place.root_of(truth).write(lock._redirect_key(truth), redirect)
        except StorageError:
            if place.holder() is None:  # Otherwise a quicker writer has removed the folder.
                raise
        # A writer that held the lock meanwhile has discarded every other folder.
        if place.root.create(place.lock_key, token.encode()) and lock._has_folder:
            return lock
        lock.release()
        return None

    @property
    def is_held(self) -> bool:
        return self.place.holder() == self.folder

    @property
    def _has_folder(self) -> bool:
        return self.place.truth_root.exists(self.folder + _WORK)

    def check(self) -> None:
        if not self.is_held:
            raise self.place.overtaken()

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
            self.place.root.remove_files([self.place.lock_key])
        self.discard()

    @classmethod
    def tidy(cls, place: DatasetPlace, work: str, *, replace: bool = False) -> None:
        """Remove what this same work, or a rewording, left if it was killed just before its end.

        With `replace`, any other unfinished work on the dataset goes too.
        """
        for finished in (work, REWORDING):
            with suppress(ConflictError):
                cls.take(place, finished, replace=replace).release()
                break


def unfinished_names(*roots: Root) -> set[str]:
    """The datasets that are being written, or whose writing was cut short."""
    return {child.rpartition(".")[0] for root in roots for child in root.children(UNFINISHED)}
