"""Finding a recipe, and handing it to its generator."""

import importlib
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from spectrove import shipped
from spectrove.documents import parse
from spectrove.errors import InputError, MissingError, first_few, suggest
from spectrove.store.root import (
    Location,
    Root,
    StorageOptions,
    is_file_name,
    local_path,
    options_for,
    public_url,
    read_document,
)
from spectrove.store.schema import Source

LineFiles = Sequence[Location] | Location
"""One HITRAN file, or several."""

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


def line_files(lines: LineFiles) -> list[str]:
    return [os.fspath(url) for url in ([lines] if isinstance(lines, str | os.PathLike) else lines)]


def source(
    name_or_recipe: Location,
    lines: LineFiles = (),
    *,
    root: Root | None = None,
    storage_options: StorageOptions = None,
) -> Source:
    """What a shipped dataset's name, or a recipe file, defines. `lines` are HITRAN files.

    `storage_options` are those of a call on `root`, and go only where `options_for` allows.
    """

    def options(*urls: Location) -> StorageOptions:
        meant = [
            options_for(url, root, storage_options) if root else storage_options
            for url in urls
            if not local_path(url)
        ]
        return meant[0] if meant and all(meant) else None

    url, files = _recipe_url(os.fspath(name_or_recipe)), line_files(lines)
    document = parse(read_document(url, options(url)), public_url(url))
    # SPEKTRAN's files name no generator.
    generator = str(document.pop("generator", "gas"))
    if generator not in _GENERATORS:
        remedy = suggest(generator, _GENERATORS)
        raise InputError(f"{public_url(url)}: generator: {generator!r} is unknown. {remedy}")
    module = importlib.import_module(f"spectrove.generators.{generator}.recipe")
    made: Source = module.source(
        document, url, files, storage_options=options(url), line_options=options(*files)
    )
    return made


def sources(
    names_or_recipes: Sequence[Location],
    lines: LineFiles,
    *,
    root: Root | None = None,
    storage_options: StorageOptions = None,
) -> list[Source]:
    """The sources that a user asked for. Lines that none of them would use are refused."""
    made = [
        source(name, lines, root=root, storage_options=storage_options) for name in names_or_recipes
    ]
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
