"""Writing a dataset into a root, so that a store opens only once it is complete."""

import dataclasses
import shutil
from contextlib import suppress
from functools import cached_property

from spectrove import shipped
from spectrove.building import execution
from spectrove.building.job import BuildPlan, Job
from spectrove.catalogs.index import list_contents, listed, reword
from spectrove.catalogs.mirroring import MirrorOptions, mirror
from spectrove.datasets.manifest import TRUTH, Manifest, recipe_hash
from spectrove.datasets.metadata import METADATA, check_vacant, publish
from spectrove.datasets.schema import Source
from spectrove.datasets.staging import ConflictError, DatasetPlace, WriteLock, unfinished_names
from spectrove.documents import content_hash
from spectrove.errors import InputError, IntegrityError, SpectroveError
from spectrove.io.local import draft_beside
from spectrove.io.roots import Root, root_at


def build_source(
    source: Source,
    root: Root,
    *,
    replace: bool = False,
    workers: int | None = None,
    chunk_rows: int | None = None,
    shard_rows: int | None = None,
) -> Manifest:
    """Build what is missing of a dataset, list it in the catalog, and return its public manifest.

    With `replace` it is built anew beside what is there, which is swapped out only at the end.
    """
    shard_rows = shard_rows or getattr(source, "shard_rows", None)
    build = _Build(source, root, replace, workers, (chunk_rows, shard_rows))
    place = build.place
    place.finish_replacement()
    found = {} if replace else build.complete_stores()
    if len(found) == len(build.parts):
        if place.name in unfinished_names(*place.roots):
            WriteLock.tidy(place, build.work())
        list_contents(root, [place.name])
    else:
        if root.makes_commits or place.truth_root.makes_commits:
            build.on_disk_and_mirror()
        else:
            build.in_place()
        with suppress(InputError):
            found = build.complete_stores()
        if len(found) < len(build.parts):
            raise place.overtaken()
    reword(place, build.description, list(found.values()))
    return found[False].worded_as(build.description)


@dataclasses.dataclass
class _Build:
    """The build of one dataset. Creating it makes the root ready."""

    source: Source
    root: Root
    replace: bool
    workers: int | None
    chunk_and_shard_rows: tuple[int | None, int | None]

    def __post_init__(self) -> None:
        root, self.description = self.root, self.source.description
        self.gated = self.description.is_gated
        self.parts = [True, False] if self.description.held(truth=True) else [False]
        """`True` for the truth store. The public one is last, as it lists the dataset."""
        self.place = DatasetPlace(self.description.name, root, root.prepare(gated=self.gated))

    @cached_property
    def plan(self) -> BuildPlan:
        return BuildPlan.of(self.description, self.source.constants(), *self.chunk_and_shard_rows)

    def work(self) -> str:
        return content_hash([recipe_hash(self.description), self.plan.layouts, self.replace])

    def _is_own(self, manifest: Manifest) -> bool:
        """Whether this recipe made the store."""
        shown = self.description.as_stored(truth=manifest.truth)
        return recipe_hash(manifest.description) == recipe_hash(shown)

    def complete_stores(self) -> dict[bool, Manifest]:
        """The manifests of the `parts` that exist. Any that another recipe made is refused."""
        # The public one is read first: its truth is sure to have been written before it.
        public = self.place.manifest(truth=False)
        truth = self.place.manifest(truth=True) if True in self.parts else None
        found = {manifest.truth: manifest for manifest in (truth, public) if manifest}
        if (
            not all(map(self._is_own, found.values()))
            or (public and truth and public.truth_digest != truth.digest)
            or (public and self.gated and public.truth_digest and not truth)
        ):
            raise ConflictError(f"{self.root} has a {self.place.name} from another recipe")
        return found

    def _earlier_salt(self) -> str:
        """Gated truth keeps its salt when it is built again, so that contracts' pins hold."""
        with suppress(IntegrityError):
            if self.gated and (old := self.place.manifest(truth=True)) and self._is_own(old):
                return old.salt
        return ""

    def on_disk_and_mirror(self) -> None:
        """Build in the user's cache, as the Hub would make a commit of every file written to it."""
        place = self.place
        label = content_hash([place.root.url, place.name, recipe_hash(self.description)])
        folder = shipped.cache_folder() / "staging" / label[:16]
        staging = root_at(folder / "public", private=folder / "private")
        dataclasses.replace(self, root=staging, replace=False).in_place(self._earlier_salt())
        name = TRUTH + place.name if self.gated else place.name
        try:
            mirror(staging, place.root, [name], MirrorOptions(place.truth_root, self.replace))
        except SpectroveError:
            # An identical build that has finished first has removed the folder.
            if staging.exists(f"{place.key(truth=False)}/{METADATA}"):
                raise
        with suppress(OSError):  # Renamed first, so that no later build finds a part of it.
            shutil.rmtree(folder.rename(draft_beside(folder)))

    def in_place(self, salt: str = "") -> None:
        """Write the stores into the root, under the dataset's lock."""
        place, work = self.place, self.work()
        if not self.replace:
            for truth in self.parts:
                check_vacant(place.root_of(truth), place.key(truth))
            place.has_stray_labels(self.description, gated=self.gated, replace=False)
        listed(place.root, required=False)  # Refuses a catalog of the user's own before any work.
        lock = WriteLock.take(place, work, replace=self.replace)
        with lock.working():
            self._write(lock, salt or lock.salt)
        # Until the lock goes, other writers of the catalog know that this entry may change.
        list_contents(place.root, [place.name])
        lock.release()

    def _write(self, lock: WriteLock, new_salt: str) -> None:
        # Looked at again under the lock, as an identical build may have finished meanwhile.
        made = {} if self.replace else self.complete_stores()
        folder = lock.folder if self.replace else ""
        missing = [truth for truth in self.parts if truth not in made]
        targets = {t: (self.place.root_of(t), folder + self.place.key(t)) for t in missing}
        if not targets:
            return
        try:
            arrays = execution.run(Job(self.source, self.plan, lock, targets), self.workers)
        except InputError:  # A refused recipe is never resumed, so make way for a corrected one.
            for truth, (root, key) in targets.items():
                if lock.is_held and not root.exists(f"{key}/{METADATA}"):
                    for variable in self.description.held(truth=truth):
                        root.remove(f"{key}/{variable}")
            raise
        lock.check()
        for truth, (root, key) in targets.items():
            salt = (self._earlier_salt() or new_salt) if truth and self.gated else ""
            truth_digest = None if truth or True not in made else made[True].digest
            manifest = Manifest.of(self.description, arrays, truth, truth_digest, salt)
            made[truth] = publish(root, key, manifest)
        if self.replace:
            lock.replace_with(list(made.values()))
