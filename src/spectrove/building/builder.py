"""Writing a dataset into a root, so that a store opens only once it is complete."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace as replaced

from spectrove import shipped
from spectrove.building import execution
from spectrove.building.job import Job, Target
from spectrove.building.plan import BuildPlan
from spectrove.catalogs.delivery import list_contents, reword
from spectrove.catalogs.index import listed
from spectrove.catalogs.mirroring import mirror
from spectrove.datasets.claims import REMEDY, Claim, check_stray_labels, overtaken, unfinished_names
from spectrove.datasets.forking import renew_pools_after_fork
from spectrove.datasets.manifest import Manifest, recipe_hash
from spectrove.datasets.metadata import METADATA, check_vacant, publish, read_manifest
from spectrove.datasets.schema import Description, Source
from spectrove.datasets.staging import Place
from spectrove.documents import content_hash
from spectrove.errors import InputError, IntegrityError, SpectroveError
from spectrove.io.disk import draft_beside
from spectrove.io.roots import Root


@dataclass(frozen=True)
class _Stores:
    """The stores that a description asks for, and what a root has of them."""

    place: Place
    description: Description
    destination: "_Stores | None" = None
    """Where they will be mirrored to, if they are built elsewhere first."""

    @property
    def gated(self) -> bool:
        return self.description.truth_access == "gated"

    @property
    def parts(self) -> list[bool]:
        """`True` for the truth store. The public one is last, as it lists the dataset."""
        return [True, False] if self.description.held(truth=True) else [False]

    def manifest(self, truth: bool) -> Manifest | None:
        return read_manifest(self.place.root_of(truth), self.place.key(truth))

    def is_own(self, manifest: Manifest) -> bool:
        """Whether it is of this recipe. A gated dataset's public store shows none."""
        hidden = self.gated and not manifest.truth
        shown = replaced(self.description, recipe={}) if hidden else self.description
        return recipe_hash(manifest.description) == recipe_hash(shown)

    def complete(self) -> dict[bool, Manifest]:
        """The stores that exist. Any that another recipe made is refused."""
        found = {
            truth: manifest for truth in self.parts[::-1] if (manifest := self.manifest(truth))
        }
        public, truth = found.get(False), found.get(True)
        if (
            not all(map(self.is_own, found.values()))
            or (public and truth and public.truth_digest != truth.digest)
            or (public and self.gated and public.truth_digest and not truth)
        ):
            raise InputError(
                f"{self.place.root} has a {self.place.name} from another recipe. {REMEDY}"
            )
        return found

    def are_complete(self) -> bool:
        return len(self.complete()) == len(self.parts)

    def salt(self) -> str:
        """That of the gated truth of this recipe, if there is any yet."""
        with suppress(IntegrityError):
            if (old := self.manifest(truth=True)) and self.is_own(old):
                return old.salt
        return self.destination.salt() if self.destination else ""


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

    def plan() -> BuildPlan:
        return BuildPlan.of(description, source.constants().keys(), chunk_rows, shard_rows)

    if is_gated := description.truth_access == "gated":
        root.private.make_private(root)
    place = Place(description.name, root, root.private if is_gated else root)
    stores = _Stores(place, description)
    for each_root in place.roots:
        each_root.make()
    place.finish_replacement()
    if not replace and stores.are_complete():
        if place.name in unfinished_names(*place.roots):
            Claim.tidy(place, _work(plan(), replace))
        list_contents(root, [place.name])
    elif any(each_root.makes_commits for each_root in place.roots):
        _build_on_disk_and_mirror(source, plan(), stores, replace, workers)
    else:
        _build_in_place(source, plan(), stores, replace, workers)
    return _built(stores)


def _built(stores: _Stores) -> Manifest:
    """The public manifest, with the recipe's present wording, unless another writer took over."""
    found: dict[bool, Manifest] = {}
    with suppress(InputError):
        found = stores.complete()
    if len(found) < len(stores.parts):
        raise overtaken(stores.place)
    reword(stores.place, stores.description)
    return found[False].worded_as(stores.description)


def _work(plan: BuildPlan, replace: bool) -> str:
    return content_hash([recipe_hash(plan.description), plan.layouts, replace])


def _build_on_disk_and_mirror(
    source: Source, plan: BuildPlan, stores: _Stores, replace: bool, workers: int | None
) -> None:
    """The Hub would make a commit of every file that a build wrote to it."""
    place = stores.place
    label = content_hash([place.root.url, place.name, recipe_hash(stores.description)])
    folder = shipped.cache_folder() / "staging" / label[:16]
    staging = Root.at(folder / "public", private=folder / "private")
    if stores.gated:
        staging.private.make_private(staging)
    on_disk = Place(place.name, staging, staging.private if stores.gated else staging)
    staged = _Stores(on_disk, stores.description, destination=stores)
    _build_in_place(source, plan, staged, False, workers)
    name = f"truth/{place.name}" if stores.gated else place.name
    try:
        mirror(staging, place.root, [name], private=place.truth_root, replace=replace)
    except SpectroveError:
        # An identical build that has finished first has removed the folder.
        if staging.exists(f"{on_disk.key(truth=False)}/{METADATA}"):
            raise
    with suppress(OSError):  # Renamed first, so that no later build finds a part of it.
        shutil.rmtree(folder.rename(draft_beside(folder)))


def _build_in_place(
    source: Source, plan: BuildPlan, stores: _Stores, replace: bool, workers: int | None
) -> None:
    place = stores.place
    if not replace:
        for truth in stores.parts:
            check_vacant(place.root_of(truth), place.key(truth))
        check_stray_labels(place, stores.description, gated=stores.gated, replace=False)
    listed(place.root, required=False)  # Refuses a catalog of the user's own before any work.
    claim = Claim.take(place, _work(plan, replace), replace=replace)
    with claim.working():
        _write(source, plan, stores, claim, replace, workers)
    # Until the lock goes, other writers of the catalog know that this dataset's entry may change.
    list_contents(place.root, [place.name])
    claim.release()


def _write(
    source: Source,
    plan: BuildPlan,
    stores: _Stores,
    claim: Claim,
    replace: bool,
    workers: int | None,
) -> None:
    place, description = stores.place, stores.description
    # Looked at again under the lock, as an identical build may have finished meanwhile.
    made = {} if replace else stores.complete()
    folder = claim.folder if replace else ""
    targets = {
        truth: Target(
            place.root_of(truth), folder + place.key(truth), description.held(truth=truth)
        )
        for truth in stores.parts
        if truth not in made
    }
    if not targets:
        return
    renew_pools_after_fork()
    try:
        arrays = execution.run(Job(source, plan, tuple(targets.values()), claim), workers)
    except InputError:
        _abandon(targets.values(), claim)
        raise
    claim.check()
    for truth, target in targets.items():
        manifest = Manifest.of(
            description,
            arrays,
            truth=truth,
            truth_digest=made[True].digest if True in made and not truth else None,
            # Gated truth keeps its salt when it is built again, so that contracts' pins hold.
            salt=(stores.salt() or claim.salt) if truth and stores.gated else "",
        )
        made[truth] = publish(target.root, target.key, manifest)
    if replace:
        claim.staging.replace_with(list(made.values()))


def _abandon(targets: Iterable[Target], claim: Claim) -> None:
    """Clear the way for a corrected recipe, as a refused one can never be resumed."""
    if claim.is_held:
        for target in targets:
            if not target.root.exists(f"{target.key}/{METADATA}"):
                for variable in target.variables:
                    target.root.remove(f"{target.key}/{variable}")
