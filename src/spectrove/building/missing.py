"""Building shipped datasets that a root lacks. Where none is missing, nothing heavy is loaded."""

from collections.abc import Iterable

from spectrove.building import recipes
from spectrove.datasets.context import Context


def build_missing(names: Iterable[str], context: Context) -> None:
    """Build those of `names` that have a shipped recipe and are not in the root."""
    context.root.make()
    for name in names:
        if not context.has(name) and (recipe := recipes.shipped_name(name)):
            from spectrove.building.builder import build_source

            build_source(recipes.source(recipe, context), context.root)


def ensure(names: Iterable[str], context: Context) -> None:
    """Build what is missing under the default root alone: elsewhere, absence is an error."""
    if context.root.is_default:
        build_missing(recipes.shipped_among(names), context)
