"""Finding a recipe, handing it to its generator, and building shipped datasets by name."""

import inspect
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from spectrove import plugins, shipped
from spectrove.building.generator import (
    Generator,
    Recipe,
    check_variables,
    generator_named,
    generator_of,
)
from spectrove.datasets.context import Context
from spectrove.datasets.schema import Access, Name, Role, Source
from spectrove.documents import convert, parse
from spectrove.errors import InputError, MissingError, PluginError, first_few, suggest, wrong_type
from spectrove.io.addresses import Location, is_file_name, public_url
from spectrove.io.roots import read_document

RecipeLike = Location | Mapping[str, Any]
"""A shipped dataset's name, a recipe file at any URL, or a recipe's keys."""


def shipped_among(names: Iterable[str]) -> list[str]:
    """Those of `names` that are exactly a shipped recipe's."""
    known = shipped.recipe_files()
    return [name for name in names if name in known]


def shipped_name(name: str) -> str | None:
    """The shipped recipe behind a dataset's name, which may end in the hash of a side file."""
    return next(iter(shipped_among([name, re.sub(r"[-+.][0-9a-f]{8,}$", "", name)])), None)


def source(recipe: RecipeLike, context: Context | None = None) -> Source:
    """The dataset that a recipe defines. No values are computed yet."""
    context = context or Context.at()
    if isinstance(recipe, Mapping):
        parsed = Recipe(dict(recipe))
    elif isinstance(recipe, str | os.PathLike):
        url = _recipe_url(os.fspath(recipe))
        parsed = Recipe(parse(read_document(url, context.options_for(url)), public_url(url)), url)
    else:
        raise wrong_type("A recipe", recipe, "a dataset's name, a recipe file or a dict")
    try:
        made = _generator(parsed.keys.pop("generator", "default")).source(parsed, context)
    except PluginError as error:
        raise PluginError(f"{parsed.origin}: generator: {error}") from error
    check_variables(made.description.variables, parsed.origin)
    for key, kind in ("name", Name), ("role", Role), ("truth_access", Access):
        convert(getattr(made.description, key), kind, f"{parsed.origin}: {key}")  # type: ignore[arg-type]
    return made


def _generator(given: object) -> Generator:
    if isinstance(given, str):
        return generator_named(given)
    if not isinstance(given, Generator):
        raise wrong_type("generator", given, "a name, or an instance of a spectrove.Generator")
    # A root stores the recipe alone. Other settings would be lost on a rebuild or in a challenge.
    if inspect.signature(kind := type(given)).parameters:
        raise InputError(
            f"{kind.__name__} takes arguments, which no dataset would record. Make them keys of "
            "the recipe."
        )
    plugins.add("generators", kind)
    return given


def sources(recipes: Sequence[RecipeLike], context: Context) -> list[Source]:
    """The sources that a user asked for. Side files that none of them would use are refused."""
    made = [source(recipe, context) for recipe in recipes]
    unused = set(context.side_files)
    for description in (source.description for source in made if unused):
        if generator := generator_of(description):
            unused -= set(generator.side_files_used(description))
    if unused:
        raise InputError(
            f"The {min(unused)} would go unused by {first_few(m.description.name for m in made)}. "
            "Leave them out, or name a recipe that is computed from them."
        )
    return made


def build_missing(names: Iterable[str], context: Context) -> None:
    """Build those of `names` that have a shipped recipe and are not in the root."""
    context.root.make()
    for name in names:
        if not context.has(name) and (recipe := shipped_name(name)):
            from spectrove.building.builder import build_source  # It imports NumPy.

            build_source(source(recipe, context), context.root)


def ensure(names: Iterable[str], context: Context) -> None:
    """Build what is missing under the default root alone: elsewhere, absence is an error."""
    if context.root.is_default:
        build_missing(shipped_among(names), context)


def _recipe_url(name: str) -> Location:
    if name in (known := shipped.recipe_files()):
        return known[name]
    folder, _, last = public_url(name).rstrip("/").rpartition("/")
    if last.endswith(".zarr"):
        raise InputError(
            f"{public_url(name)} is a store. Give the name {last.removesuffix('.zarr')!r}, and "
            f"the root {folder.removesuffix('/truth') or '.'!r}."
        )
    if is_file_name(name):
        return name
    if name in shipped.contract_files():
        raise MissingError(
            f"{name} is a contract. `spectrove info {name}` names its datasets, and "
            f"`spectrove run {name}` builds them."
        )
    raise MissingError(f"No shipped dataset is called {name!r}. {suggest(name, known)}")
