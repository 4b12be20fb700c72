"""Finding a recipe, and handing it to its generator."""

import importlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from spectrove import shipped
from spectrove.documents import MAX_BYTES, parse
from spectrove.errors import InputError, MissingError, suggest
from spectrove.store.root import Location, open_file
from spectrove.store.schema import Source

_GENERATORS = ("gas", "atmosphere")


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped.RECIPES.glob("*/*.yaml"))}


def shipped_name(name: str) -> str | None:
    """The shipped recipe behind a dataset's name, which may end in the hash of a line list."""
    known = shipped_recipes()
    candidates = (name, re.sub(r"[-+.][0-9a-f]{8,}$", "", name))
    return next((each for each in candidates if each in known), None)


def is_file_name(name_or_recipe: Location) -> bool:
    text = os.fspath(name_or_recipe)
    return text.lower().endswith((".yaml", ".yml", ".json")) or Path(text).name != text


def source(name_or_recipe: Location, lines: Sequence[Location] = ()) -> Source:
    """What a shipped dataset's name, or a recipe file, defines. `lines` are HITRAN files."""
    name, known = os.fspath(name_or_recipe), shipped_recipes()
    if not is_file_name(name) and name not in known:
        raise MissingError(f"No shipped dataset is called {name!r}. {suggest(name, known)}")
    path = known.get(name, Path(name))
    with open_file(path) as file:
        document = parse(file.read(MAX_BYTES + 1), str(path))
    # SPEKTRAN's files name no generator.
    generator = str(document.pop("generator", "gas"))
    if generator not in _GENERATORS:
        remedy = suggest(generator, _GENERATORS)
        raise InputError(f"{path}: generator: {generator!r} is unknown. {remedy}")
    module = importlib.import_module(f"spectrove.generators.{generator}.recipe")
    made: Source = module.source(document, path, [os.fspath(each) for each in lines])
    return made
