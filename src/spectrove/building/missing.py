"""Building shipped datasets that a root lacks. Where none is missing, nothing heavy is loaded."""

from collections.abc import Iterable, Sequence

from spectrove.building import recipes
from spectrove.store.manifest import store_key
from spectrove.store.metadata import METADATA
from spectrove.store.root import Location, Root


def is_built(name: str, root: Root) -> bool:
    return root.exists(f"{store_key(name)}/{METADATA}")


def build_missing(names: Iterable[str], root: Root, lines: Sequence[Location] = ()) -> None:
    """Build those of `names` that have a shipped recipe and are not in `root`."""
    root.make()
    for name in names:
        if not is_built(name, root) and (recipe := recipes.shipped_name(name)):
            from spectrove.building.builder import build_source

            build_source(recipes.source(recipe, lines), root)


def ensure(names: Iterable[str], root: Root) -> None:
    """Build what is missing under the default root alone: elsewhere, absence is an error."""
    if root.is_default:
        build_missing(recipes.shipped_among(names), root)
