"""Replacing a dataset so that one whole version can be read at every moment.

Object stores can't rename a folder. So the new stores are staged in a folder of their own, and:

1. A redirect to that folder is moved over the public store's `zarr.json`. From this one step on,
   readers get the new version, from the staging folder.
2. Each store's files are copied into place, the truth's first, and each `zarr.json` last.
3. The staging folder is removed.

Any number of processes may take these steps at once, or go on after one that was killed. A slow one
only ever writes what it moves or copies out of the staging folder: the redirects are made before
anyone else knows the folder, and can be moved only once.
"""

from contextlib import suppress
from dataclasses import dataclass

from spectrove.datasets.manifest import Manifest, store_key
from spectrove.datasets.metadata import METADATA, file_names, read_manifest, redirect, redirected_to
from spectrove.errors import GatedError, IntegrityError, MissingError, StorageError
from spectrove.io.roots import Root

WORK = "work"
"""The file of a staging folder that says what is being made. It lies in the truth's root."""


@dataclass(frozen=True)
class Place:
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

    def finish_replacement(self) -> None:
        """Complete a replacement that has begun, if there is one."""
        for truth in (False, True):
            if folder := redirected_to(self.root_of(truth), self.key(truth)):
                Staging(self, folder).finish()


@dataclass(frozen=True)
class Staging:
    """A folder, of the same name in both roots, where a dataset's next version is put together."""

    place: Place
    folder: str

    def prepare(self) -> None:
        """Make the redirects, without which its stores can never replace the dataset's."""
        for truth in (False, True):
            self.place.root_of(truth).write(self._redirect_key(truth), redirect(self.folder))

    def replace_with(self, manifests: list[Manifest]) -> None:
        """Put the staged stores, whose manifests these are, in place of the dataset's."""
        for manifest in manifests:
            check_listing(self.place.root_of(manifest.truth), manifest, self.folder)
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
            if truth_root.exists(self.folder + WORK):
                return Staging(Place(self.place.name, root, truth_root), self.folder)
        if self._is_redirected(truth=False) and root.keys(self.folder.rstrip("/")):
            raise GatedError(
                f"The replacement of {self.place.name} in {root} was cut short, and its truth is "
                "in a private root. Run that command again, with the same private root."
            )
        return self

    def discard(self) -> None:
        """Remove the folder, after completing a replacement from it that can't be stopped."""
        for truth in (False, True):
            root, key = self.place.root_of(truth), self._redirect_key(truth)
            root.remove_files([key])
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
        return redirected_to(self.place.root_of(truth), self.place.key(truth)) == self.folder

    def _install(self, root: Root, manifest: Manifest) -> None:
        self._redirect(manifest.truth)
        *files, group = keys = [f"{manifest.key}/{name}" for name in file_names(manifest)]
        outdated = outdated_files(root, manifest, keys)
        if self._is_redirected(manifest.truth):
            root.remove_files(outdated)
            root.copy({self.folder + key: key for key in files})
            root.copy({self.folder + group: group})


def outdated_files(root: Root, manifest: Manifest, kept: list[str]) -> list[str]:
    """The old files that must go when a store is replaced, another version's truth included."""
    old = root.keys(manifest.key)
    if not manifest.truth:
        truth_key, truth = store_key(manifest.description.name, truth=True), None
        with suppress(IntegrityError):
            truth = read_manifest(root, truth_key)
        if truth is None or truth.digest != manifest.truth_digest:
            old += root.keys(truth_key)
    needed = set(kept)
    return [key for key in old if key not in needed]


def check_listing(root: Root, manifest: Manifest, folder: str = "") -> None:
    """Refuse a store that has just been written, if the root doesn't list all of its files."""
    key = folder + manifest.key
    sizes = root.sizes(key)
    if lacking := [name for name in file_names(manifest) if not sizes.get(f"{key}/{name}")]:
        raise StorageError(
            f"{root}/{key} lacks {len(lacking):,} of the files that were written, such as "
            f"{lacking[0]}. Run the command again."
        )
