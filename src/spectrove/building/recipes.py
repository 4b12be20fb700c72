"""Finding a recipe, and handing it to its generator."""

import importlib
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from spectrove import shipped
from spectrove.documents import parse
from spectrove.errors import InputError, MissingError, first_few, suggest
from spectrove.store.root import Location, is_file_name, public_url, read_document
from spectrove.store.schema import Source

_GENERATORS = ("gas", "atmosphere")


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped.RECIPES.glob("*/*.yaml"))}


def shipped_among(names: Iterable[str]) -> list[str]:
    """Those of `names` that are exactly a shipped recipe's."""
    known = shipped_recipes()
    return [name for name in names if name in known]


def shipped_name(name: str) -> str | None:
    """The shipped recipe behind a dataset's name, which may end in the hash of a line list."""
    known = shipped_recipes()
    candidates = (name, re.sub(r"[-+.][0-9a-f]{8,}$", "", name))
    return next((each for each in candidates if each in known), None)


def source(name_or_recipe: Location, lines: Sequence[Location] = ()) -> Source:
    """What a shipped dataset's name, or a recipe file, defines. `lines` are HITRAN files."""
    url = _recipe_url(os.fspath(name_or_recipe))
    path = Path(public_url(url))
    document = parse(read_document(url), public_url(url))
    # SPEKTRAN's files name no generator.
    generator = str(document.pop("generator", "gas"))
    if generator not in _GENERATORS:
        remedy = suggest(generator, _GENERATORS)
        raise InputError(f"{path}: generator: {generator!r} is unknown. {remedy}")
    module = importlib.import_module(f"spectrove.generators.{generator}.recipe")
    made: Source = module.source(document, path, [os.fspath(each) for each in lines])
    return made


def sources(names_or_recipes: Sequence[Location], lines: Sequence[Location]) -> list[Source]:
    """The sources that a user asked for. Lines that none of them would use are refused."""
    made = [source(each, lines) for each in names_or_recipes]
    if lines and not any("lines_sha256" in each.description.attrs for each in made):
        raise InputError(
            f"The HITRAN lines would go unused by {first_few(m.description.name for m in made)}. "
            "Leave them out, name a -hitran dataset, or give a gas recipe `line_source: hitran`."
        )
    return made


def _recipe_url(name: str) -> Location:
    known = shipped_recipes()
    if name in known:
        return known[name]
    folder, _, last = public_url(name).rstrip("/").rpartition("/")
    if last.endswith(".zarr"):
        raise InputError(
            f"{public_url(name)} is a store. Give the name {last.removesuffix('.zarr')!r}, and "
            f"the root {folder.removesuffix('/truth') or '.'!r}."
        )
    if is_file_name(name):
        return name
    if (shipped.CONTRACTS / f"{name}.yaml").is_file():
        raise MissingError(
            f"{name} is a contract. `spectrove info {name}` names its datasets, and "
            f"`spectrove run {name}` builds them."
        )
    raise MissingError(f"No shipped dataset is called {name!r}. {suggest(name, known)}")
