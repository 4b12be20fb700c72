"""Putting one dataset's stores into a root, under the same write lock as a build takes."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, cast

from spectrove.catalogs import commits
from spectrove.catalogs.index import refresh_catalog
from spectrove.catalogs.transfers import Copied, Transfer
from spectrove.datasets.claims import REWORDING, Claim, overtaken
from spectrove.datasets.metadata import METADATA, documents, publish, read_manifest
from spectrove.datasets.reader import Shard
from spectrove.datasets.schema import Description
from spectrove.datasets.staging import Place
from spectrove.io.roots import Root, in_parallel

if TYPE_CHECKING:
    from spectrove.io.hub import HubRoot


def list_contents(root: Root, changed: Iterable[str] = ()) -> None:
    """Bring the catalog up to date, and on the Hub the card. `changed` datasets are read again."""
    if root.makes_commits:
        commits.list_contents(cast("HubRoot", root))
    else:
        refresh_catalog(root, changed)


def deliver(
    place: Place, transfers: Sequence[Transfer], work: str, replace: bool, copied: Copied
) -> None:
    """Copy a dataset's stores, truth first. If one replaces another, all are staged and swapped."""
    is_staged = any(transfer.replacing for transfer in transfers)
    if is_staged and place.root.makes_commits:
        hub = cast("HubRoot", place.root)
        if commits.fit_one_commit(hub, transfers):
            commits.replace_at_once(hub, transfers, copied)
            return
    claim = Claim.take(place, work, replace=replace or is_staged)
    with claim.working():
        place.finish_replacement()  # One that has begun meanwhile would look like damage.
        for transfer in transfers:
            _copy(transfer, claim, claim.folder if is_staged else "", copied)
        if is_staged:
            claim.staging.replace_with([transfer.manifest for transfer in transfers])
    if is_staged:
        list_contents(place.root, [place.name])  # Under the lock, as other writers expect.
    claim.release()
    for transfer in transfers:
        if read_manifest(transfer.root, transfer.manifest.key) != transfer.manifest:
            raise overtaken(place)


def _copy(transfer: Transfer, claim: Claim, folder: str, copied: Copied) -> None:
    root, key = transfer.root, folder + transfer.manifest.key
    if root.makes_commits:
        commits.upload(cast("HubRoot", root), [transfer], {}, copied, folder)
        return
    lacking = transfer.lacking(folder)
    for _ in range(len(transfer.store.shards()) - len(lacking)):
        copied(None)
    if transfer.mending and not folder:
        in_parallel(_check, lacking, transfer.store.root)
        group = f"{key}/{METADATA}"
        if lacking or root.read_if_present(group) != documents(transfer.manifest)[METADATA]:
            root.remove(group)  # A damaged store must not open while it is mended.
    busier = max(root, transfer.store.root, key=lambda one: one.threads)
    in_parallel(partial(_copy_shard, root, key, claim, copied), lacking, busier)
    claim.check()
    publish(root, key, transfer.manifest)


def _check(shard: Shard) -> None:
    """A source that has the same damage, or is the destination itself, must not cost it more."""
    shard.read()


def _copy_shard(root: Root, key: str, claim: Claim, copied: Copied, shard: Shard) -> None:
    content = shard.read()
    claim.check()
    root.write(f"{key}/{shard.key}", content)
    copied(len(content))


def reword(place: Place, description: Description) -> None:
    """Give a stored dataset the title, licence and credit of `description`. No digest changes."""
    stored = (read_manifest(place.root_of(truth), place.key(truth)) for truth in (True, False))
    outdated = [old for old in stored if old and old.worded_as(description) != old]
    if not outdated:
        return
    claim = Claim.take(place, REWORDING, replace=False)
    for old in outdated:
        root = place.root_of(old.truth)
        if read_manifest(root, old.key) == old:  # Or another writer has just changed it.
            root.write(f"{old.key}/{METADATA}", documents(old.worded_as(description))[METADATA])
    list_contents(place.root, [place.name])
    claim.release()
