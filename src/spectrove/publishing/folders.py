"""Copying stores onto a disk or an object store, under the same claim as a build takes."""

from collections.abc import Callable, Sequence
from functools import partial

from spectrove.documents import content_hash
from spectrove.publishing.transfers import Transfer
from spectrove.store.claims import Claim, OvertakenError
from spectrove.store.metadata import METADATA, publish, read_manifest
from spectrove.store.reader import Shard
from spectrove.store.root import Root, in_parallel

Copied = Callable[[int | None], object]
"""Told the size of each shard that is copied, and `None` for each that was there."""


def deliver(transfers: Sequence[Transfer], owner: str, replace: bool, copied: Copied) -> None:
    """Copy stores of one dataset into one root. `owner` hashes all that they are copied with."""
    root, name = transfers[0].root, transfers[0].manifest.description.name
    claim = Claim.take((root,), name, content_hash([owner, replace]).encode(), replace=replace)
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
    if lacking or not transfer.replacing:
        claim.check()
        root.remove(f"{key}/{METADATA}")  # A damaged store must not open while it is mended.
    busier = max(root, transfer.store.root, key=lambda each: each.threads)
    in_parallel(partial(_copy_shard, root, key, claim, copied), lacking, busier)
    claim.check()
    if publish(root, key, manifest) != manifest:
        raise OvertakenError(f"Another writer has just made {root}/{key}. Run the mirror again.")
    return key


def _copy_shard(root: Root, key: str, claim: Claim, copied: Copied, shard: Shard) -> None:
    content = shard.read()
    claim.check()
    root.write(f"{key}/{shard.key}", content)
    copied(len(content))
