"""Taking datasets out of a root."""

from collections.abc import Iterable

from spectrove.publishing.delivery import list_contents
from spectrove.store.manifest import store_key
from spectrove.store.metadata import METADATA
from spectrove.store.root import Root


def remove_datasets(names: Iterable[str], root: Root) -> None:
    """Remove datasets with their open truth, and bring the catalog up to date."""
    for name in names:
        # The public store goes last, so that a second run still finds what the first left.
        for key in (store_key(name, truth=True), store_key(name)):
            root.remove(f"{key}/{METADATA}")
            root.remove(key)
    list_contents(root)
