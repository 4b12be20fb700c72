"""Writing a dataset into a root, so that a store opens only once it is complete."""

import secrets
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from spectrove import shipped
from spectrove.building import execution
from spectrove.building.job import Job, Target
from spectrove.building.plan import Plan
from spectrove.cataloging.index import refresh_catalog
from spectrove.documents import content_hash
from spectrove.errors import InputError
from spectrove.publishing.mirroring import list_contents, mirror
from spectrove.store.claims import REMEDY, Claim, OvertakenError
from spectrove.store.forking import renew_pools_after_fork
from spectrove.store.manifest import Manifest, recipe_hash, store_key
from spectrove.store.metadata import METADATA, check_vacant, publish, read_manifest
from spectrove.store.root import Root
from spectrove.store.schema import Description, Source


@dataclass(frozen=True)
class _Stores:
    """Where a dataset's stores belong."""

    root: Root
    description: Description

    @property
    def gated(self) -> bool:
        return self.description.truth_access == "gated"

    @property
    def parts(self) -> list[bool]:
        """`True` for the truth store. The public one is last, as it lists the dataset."""
        return [True, False] if self.description.held(truth=True) else [False]

    def root_of(self, truth: bool) -> Root:
        return self.root.private if truth and self.gated else self.root

    def key(self, truth: bool) -> str:
        return store_key(self.description.name, truth=truth)

    def complete(self) -> dict[bool, Manifest]:
        """The stores that exist. Any that another recipe made is refused."""
        found = {
            truth: manifest
            for truth in reversed(self.parts)
            if (manifest := read_manifest(self.root_of(truth), self.key(truth)))
        }
        # A gated dataset's public store shows no recipe, so its truth has to vouch for it.
        witness = found.get(True) or found.get(False)
        if witness and (
            recipe_hash(witness.description) != recipe_hash(self.description)
            or (len(found) == 2 and found[False].truth_digest != found[True].digest)
        ):
            raise InputError(
                f"{self.root} has a {self.description.name} from another recipe. {REMEDY}"
            )
        return found

    def are_complete(self) -> bool:
        return len(self.complete()) == len(self.parts)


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
    stores = _Stores(root, source.description)
    if stores.gated:
        root.private.make_private(root)
    if any(stores.root_of(truth).makes_commits for truth in stores.parts):
        build = partial(
            build_source, source, workers=workers, chunk_rows=chunk_rows, shard_rows=shard_rows
        )
        return _by_way_of_disk(stores, build, replace)
    if replace or not stores.are_complete():
        for truth in () if replace else stores.parts:
            check_vacant(stores.root_of(truth), stores.key(truth))
        plan = Plan.of(source.description, source.constants().keys(), chunk_rows, shard_rows)
        claim = _claim(stores, plan, replace)
        try:
            _write(source, plan, stores, claim, replace, workers)
        except OvertakenError:
            if not stores.are_complete():
                raise
        claim.release()
    refresh_catalog(root)
    return stores.complete()[False]


def _by_way_of_disk(stores: _Stores, build: Callable[[Root], object], replace: bool) -> Manifest:
    """Build on disk and mirror that, as the Hub would make a commit of every file."""
    description = stores.description
    for truth in stores.parts:
        stores.root_of(truth).make()
    if replace or not stores.are_complete():
        label = content_hash([stores.root.url, description.name, recipe_hash(description)])
        folder = shipped.cache_folder() / "staging" / label[:16]
        staging = Root.at(folder / "public", private=folder / "private")
        build(staging)
        names = [description.name] + [f"truth/{description.name}"] * (
            stores.gated and True in stores.parts
        )
        private = stores.root_of(truth=True)
        mirror(staging, stores.root, names, private=private, replace=replace)
        shutil.rmtree(folder, ignore_errors=True)
    else:
        list_contents(stores.root)
    return stores.complete()[False]


def _claim(stores: _Stores, plan: Plan, replace: bool) -> Claim:
    owner = content_hash([recipe_hash(plan.description), plan.layouts, replace]).encode()
    # Marks hold hashes of parts, so those of gated data stay in the private root.
    roots = (stores.root_of(truth=True), stores.root)
    return Claim.take(roots, plan.description.name, owner, replace=replace)


def _write(
    source: Source,
    plan: Plan,
    stores: _Stores,
    claim: Claim,
    replace: bool,
    workers: int | None,
) -> None:
    description = stores.description
    # Looked at again under the claim, as a twin build may have finished meanwhile.
    made = {} if replace else stores.complete()
    staging = f"{claim.key}/" if replace else ""
    targets = {
        truth: Target(
            stores.root_of(truth), staging + stores.key(truth), description.held(truth=truth)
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
            salt=secrets.token_hex(32) if truth and stores.gated else "",
        )
        made[truth] = publish(target.root, target.key, manifest)
    if replace:
        _swap_in(stores, targets)


def _abandon(targets: Iterable[Target], claim: Claim) -> None:
    """Clear the way for a corrected recipe, as a refused one can never be resumed."""
    if claim.is_held:
        for target in targets:
            if not target.root.exists(f"{target.key}/{METADATA}"):
                for variable in target.variables:
                    target.root.remove(f"{target.key}/{variable}")
        claim.release()


def _swap_in(stores: _Stores, staged: dict[bool, Target]) -> None:
    for truth, target in staged.items():
        target.root.replace_folder(target.key, stores.key(truth), marker=METADATA)
    if stores.gated or True not in staged:
        stores.root.remove(stores.key(truth=True))
