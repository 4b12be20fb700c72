"""Copying stores onto a disk or an object store, under the same claim as a build takes."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial

from spectrove.documents import content_hash
from spectrove.publishing.transfers import Transfer
from spectrove.store.claims import Claim, OvertakenError
from spectrove.store.manifest import Manifest
from spectrove.store.metadata import METADATA, publish, read_manifest
from spectrove.store.reader import Shard
from spectrove.store.root import Root, in_parallel

Copied = Callable[[int | None], object]
"""Told the size of each shard that is copied, and `None` for each that was there."""


def deliver(
    transfers: Sequence[Transfer], manifests: Sequence[Manifest], replace: bool, copied: Copied
) -> None:
    """Copy stores into one root. `manifests` are of all that belong there, present or not."""
    for name, group in itertools.groupby(transfers, lambda each: each.manifest.description.name):
        stores = list(group)
        # The same after an interruption, when one of the dataset's stores may be complete.
        owner = content_hash(
            [[each for each in manifests if each.description.name == name], replace]
        )
        claim = Claim.take((stores[0].root,), name, owner.encode(), replace=replace)
        _deliver_dataset(stores, claim, copied)


def _deliver_dataset(transfers: Sequence[Transfer], claim: Claim, copied: Copied) -> None:
    root = claim.root
    try:
        keys = [_copy(each, claim, copied) for each in transfers]
        # The old stores go only once all the new ones are whole.
        for each, key in zip(transfers, keys, strict=True):
            if each.replacing:
                claim.check()
                root.replace_folder(key, each.manifest.key, marker=METADATA)
            for outdated in each.outdated:
                root.remove(outdated)
    except OvertakenError:
        if any(read_manifest(root, each.manifest.key) != each.manifest for each in transfers):
            raise
    claim.release()


def _copy(transfer: Transfer, claim: Claim, copied: Copied) -> str:
    root, manifest = transfer.root, transfer.manifest
    key = f"{claim.key}/{manifest.key}" if transfer.replacing else manifest.key
    lacking = transfer.lacking(key)
    for _ in range(len(transfer.store.shards()) - len(lacking)):
        copied(None)
    if transfer.mending:
        in_parallel(_check, lacking, transfer.store.root)
        root.remove(f"{key}/{METADATA}")  # A damaged store must not open while it is mended.
    busier = max(root, transfer.store.root, key=lambda each: each.threads)
    in_parallel(partial(_copy_shard, root, key, claim, copied), lacking, busier)
    claim.check()
    if publish(root, key, manifest) != manifest:
        raise OvertakenError(f"Another writer has just made {root}/{key}. Run the mirror again.")
    return key


def _check(shard: Shard) -> None:
    """A source that has the same damage, or is the destination itself, must not cost it more."""
    shard.read()


def _copy_shard(root: Root, key: str, claim: Claim, copied: Copied, shard: Shard) -> None:
    content = shard.read()
    claim.check()
    root.write(f"{key}/{shard.key}", content)
    copied(len(content))
