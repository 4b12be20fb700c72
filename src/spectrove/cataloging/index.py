"""A root's `catalog.yaml`. It follows from the manifests, so any writer can make it again."""

from contextlib import suppress

from spectrove.cataloging.entries import Entry, entries_of
from spectrove.cataloging.files import parse_catalog, root_catalog, shipped_entries
from spectrove.errors import InputError, IntegrityError, MissingError
from spectrove.store.manifest import store_key
from spectrove.store.metadata import read_manifest
from spectrove.store.root import Root, in_parallel

CATALOG = "catalog.yaml"


def listed(root: Root, *, required: bool = True) -> dict[str, Entry]:
    """What the root's catalog lists. The default root may be empty; any other needs one."""
    content = root.read_if_present(CATALOG)
    if content is None and required and not root.is_default:
        raise MissingError(f"{root} has no {CATALOG}. Check the address, or build a dataset there.")
    return parse_catalog(content, f"{root}/{CATALOG}") if content else {}


def available(root: Root) -> dict[str, Entry]:
    """What can be opened under `root`: under the default one, every shipped dataset too."""
    return (shipped_entries() if root.is_default else {}) | listed(root)


def store_names(root: Root) -> list[str]:
    """The names of the stores that lie in the root, complete or not."""
    return [name.removesuffix(".zarr") for name in root.children() if name.endswith(".zarr")]


def refresh_catalog(root: Root) -> None:
    """Make the catalog list just the complete stores.

    Writers can't lock an object store. Each looks again after writing, so whoever writes last
    has seen every store that was complete by then.
    """

    def entries(name: str) -> list[Entry]:
        with suppress(IntegrityError, InputError):  # Someone else's store, or for `verify`.
            if manifest := read_manifest(root, store_key(name)):
                return entries_of(manifest)
        return []

    while True:
        current = root.read_if_present(CATALOG)
        found = in_parallel(entries, store_names(root), root)
        content = root_catalog(entry for each in found for entry in each)
        if content == current:
            return
        if current:
            parse_catalog(current, f"{root}/{CATALOG}")  # Never overwrite a user's own file.
        root.write(CATALOG, content)
