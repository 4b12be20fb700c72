"""Finding the instrument file that a recipe names."""

import os
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from spectrove import shipped
from spectrove.documents import parse
from spectrove.errors import DeniedError, MissingError, suggest
from spectrove.io.roots import (
    Location,
    StorageOptions,
    file_at,
    local_path,
    options_for,
    public_url,
    read_document,
)

_SHIPPED = shipped.CONFIGS / "instruments"


def read_instrument_file(
    entry: str, recipe_url: Location, origin: str, storage_options: StorageOptions
) -> tuple[dict[str, Any], str]:
    """The document that a shipped name, a path or a URL stands for, and its address to show."""
    known = {path.stem: path for path in _SHIPPED.glob("*.yaml")}
    recipe_folder, _ = file_at(recipe_url, storage_options)
    denial = None
    for url in [known[entry]] if entry in known else _places(entry, recipe_url):
        try:
            content = read_document(url, options_for(url, recipe_folder, storage_options))
            return parse(content, public_url(url)), public_url(url)
        except MissingError:
            continue
        except DeniedError as error:  # A bucket that can't be listed says this of an absent file.
            denial = denial or error
    raise denial or MissingError(
        f"{origin}: there is no file {public_url(entry)!r} beside the recipe, in its project's "
        "folder or in the working directory. Correct the path, or name a shipped instrument. "
        f"{suggest(Path(public_url(entry)).stem, known)}"
    )


def _places(entry: str, recipe_url: Location) -> Iterator[Location]:
    if "://" in entry:
        yield entry
        return
    written = Path(os.path.expanduser(entry))  # noqa: PTH111
    folders: list[Path] = [Path.cwd()]
    remote: list[str] = []
    if recipe_path := local_path(recipe_url):
        # SPEKTRAN's rule comes first: the project's top folder, or else the working directory.
        above = recipe_path.resolve().parents
        top = next((path for path in above if (path / "pyproject.toml").is_file()), Path.cwd())
        folders = [top, above[0], Path.cwd()]
    elif not written.is_absolute():
        remote = _from_each_folder(os.fspath(recipe_url), entry)
    yield from remote[:1]
    yield from (folder / written for folder in folders if (folder / written).is_file())
    if len(written.parts) > 1:  # Such as configs/instruments/a.yaml, from a project's top folder.
        yield from remote[1:]


def _from_each_folder(url: str, path: str) -> list[str]:
    """`path` from the folder of `url`, then from those above it. A signed query is kept."""
    address, mark, query = url.partition("?")
    scheme, _, rest = address.partition("://")
    host, *folders = rest.rpartition("/")[0].split("/")
    paths = (posixpath.join("/", *folders[:depth], path) for depth in range(len(folders), -1, -1))
    return [f"{scheme}://{host}{posixpath.normpath(path)}{mark}{query}" for path in paths]
