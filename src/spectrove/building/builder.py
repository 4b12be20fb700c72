"""Writing a dataset into a root, so that a store opens only once it is complete."""

import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache

import msgspec

from spectrove import shipped
from spectrove.building import execution
from spectrove.building.job import BuildPlan, Job, TargetStore
from spectrove.catalogs.index import list_contents, listed, reword
from spectrove.catalogs.mirroring import MirrorOptions, mirror
from spectrove.datasets.manifest import TRUTH, Manifest, recipe_hash
from spectrove.datasets.metadata import METADATA, check_vacant, publish
from spectrove.datasets.schema import Source
from spectrove.datasets.staging import REPLACE_HINT, DatasetPlace, WriteLock, unfinished_names
from spectrove.documents import content_hash
from spectrove.errors import InputError, IntegrityError, SpectroveError
from spectrove.io.local import draft_beside
from spectrove.io.roots import Root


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
    description = source.description
    plan = cache(lambda: BuildPlan.of(description, source.constants(), chunk_rows, shard_rows))
    build = _Build(source, root, plan, replace, workers)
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
    reword(place, description, [found[truth] for truth in build.parts])
    return found[False].worded_as(description)


class _Build:
    """One dataset on its way into a root, which is made ready for it."""

    def __init__(
        self,
        source: Source,
        root: Root,
        plan: Callable[[], BuildPlan],
        replace: bool,
        workers: int | None,
    ) -> None:
        self.source, self.plan, self.replace, self.workers = source, plan, replace, workers
        self.description = description = source.description
        self.gated = description.truth_access == "gated"
        self.parts = [True, False] if description.held(truth=True) else [False]
        """`True` for the truth store. The public one is last, as it lists the dataset."""
        self.place = DatasetPlace(description.name, root, root.private if self.gated else root)
        if self.gated:
            root.private.make_private(root)
        root.make()

    def work(self) -> str:
        return content_hash([recipe_hash(self.description), self.plan().layouts, self.replace])

    def _is_own(self, manifest: Manifest) -> bool:
        """Whether it is of this recipe. A gated dataset's public store shows none."""
        shown = self.description
        if self.gated and not manifest.truth:
            shown = msgspec.structs.replace(shown, recipe={})
        return recipe_hash(manifest.description) == recipe_hash(shown)

    def complete_stores(self) -> dict[bool, Manifest]:
        """The manifests of the `parts` that exist. Any that another recipe made is refused."""
        found = {truth: old for truth in self.parts[::-1] if (old := self.place.manifest(truth))}
        public, truth = found.get(False), found.get(True)
        if (
            not all(map(self._is_own, found.values()))
            or (public and truth and public.truth_digest != truth.digest)
            or (public and self.gated and public.truth_digest and not truth)
        ):
            raise InputError(
                f"{self.place.root} has a {self.place.name} from another recipe. {REPLACE_HINT}"
            )
        return found

    def _earlier_salt(self) -> str:
        """Gated truth keeps its salt when it is built again, so that contracts' pins hold."""
        with suppress(IntegrityError):
            if self.gated and (old := self.place.manifest(truth=True)) and self._is_own(old):
                return old.salt
        return ""

    def on_disk_and_mirror(self) -> None:
        """The Hub would make a commit of every file that a build wrote to it."""
        place = self.place
        label = content_hash([place.root.url, place.name, recipe_hash(self.description)])
        folder = shipped.cache_folder() / "staging" / label[:16]
        staging = Root.at(folder / "public", private=folder / "private")
        _Build(self.source, staging, self.plan, False, self.workers).in_place(self._earlier_salt())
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
        place, description = self.place, self.description
        # Looked at again under the lock, as an identical build may have finished meanwhile.
        made = {} if self.replace else self.complete_stores()
        folder = lock.folder if self.replace else ""
        targets = {
            truth: TargetStore(
                place.root_of(truth), folder + place.key(truth), description.held(truth=truth)
            )
            for truth in self.parts
            if truth not in made
        }
        if not targets:
            return
        job = Job(self.source, self.plan(), tuple(targets.values()), lock)
        try:
            arrays = execution.run(job, self.workers)
        except InputError:
            _abandon(job.targets, lock)
            raise
        lock.check()
        for truth, target in targets.items():
            manifest = Manifest.of(
                description,
                arrays,
                truth=truth,
                truth_digest=made[True].digest if True in made and not truth else None,
                salt=(self._earlier_salt() or new_salt) if truth and self.gated else "",
            )
            made[truth] = publish(target.root, target.key, manifest)
        if self.replace:
            lock.replace_with(list(made.values()))


def _abandon(targets: Iterable[TargetStore], lock: WriteLock) -> None:
    """Clear the way for a corrected recipe, as a refused one can never be resumed."""
    if lock.is_held:
        for target in targets:
            if not target.root.exists(f"{target.key}/{METADATA}"):
                for variable in target.variables:
                    target.root.remove(f"{target.key}/{variable}")
