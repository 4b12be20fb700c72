"""A virtual instrument, and finding and reading its YAML file."""

import os
import posixpath
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from spectrove import shipped
from spectrove.datasets.context import Context
from spectrove.documents import Document, convert, parse
from spectrove.errors import DeniedError, InputError, MissingError, suggest
from spectrove.gas.simulation import parameters
from spectrove.gas.simulation.parameters import (
    MODELLED,
    Distribution,
    Setting,
    Technique,
    bounding_values,
)
from spectrove.gas.variable_names import FILTER_SHAPES
from spectrove.io.addresses import Location, local_path, public_url
from spectrove.io.roots import file_at, options_for, read_document

MAX_LIST = 16
_REMARKS = ("schema_version", "held_out", "description", "performance", "detector.type")
_HARMONICS = "modulation.harmonics"
_UNMODELLED = {
    "optics.beam_wander_": "beam wander",
    "optics.window_": "window contamination",
    "laser.tuning_": "thermal tuning",
    "detector.dark_current_": "dark current",
    "detector.detector_temperature_K": "the detector's temperature",
    "detector.reference_temperature_K": "the detector's temperature",
}

Harmonics = Annotated[
    tuple[Annotated[int, msgspec.Meta(ge=1, le=4)], ...], msgspec.Meta(min_length=1)
]


class Instrument(Document, frozen=True, kw_only=True):
    name: str
    technique: Technique
    figures: tuple[tuple[str, Setting], ...]
    """Each parameter's name and setting, in the order in which a record draws them."""
    harmonics: tuple[int, ...] = ()

    def bounds(self, name: str) -> tuple[float, ...]:
        """The `bounding_values` of a parameter's setting, or of its default."""
        limits = MODELLED[self.technique].get(name)
        return bounding_values(dict(self.figures).get(name, (limits and limits.default) or 0.0))


class _Heading(msgspec.Struct):
    instrument_config_id: Annotated[str, msgspec.Meta(min_length=1, max_length=64)]
    technique: Technique


def read_instrument(
    document: Mapping[str, Any], origin: str, points: int, overrides: Mapping[str, Any]
) -> Instrument:
    """The instrument in a YAML document. `overrides` replace or add settings, by dotted name."""
    heading = convert(document, _Heading, origin)
    body = {key: document[key] for key in document if key not in _Heading.__struct_fields__}
    entries = _entries(body, origin) | _entries(overrides, origin)
    for key, value in overrides.items():
        if not _entries({key: value}, origin):
            raise InputError(
                f"{origin}: {key}: this overrides no parameter. To switch an effect off, set its "
                "size to 0, as in 'etalons[0].amplitude_rel': 0."
            )
    harmonics: tuple[int, ...] = ()
    if heading.technique == "TDLAS-WMS":
        harmonics = convert(entries.pop(_HARMONICS, [1, 2]), Harmonics, f"{origin}: {_HARMONICS}")
    for name in entries:
        _check_modelled(name, heading.technique, origin)
    settings = {name: _setting(name, value, f"{origin}: {name}") for name, value in entries.items()}
    _check_complete(settings, heading.technique, origin)
    for extreme in (min, max):
        corner = {name: np.array([extreme(bounding_values(settings[name]))]) for name in settings}
        parameters.Parameters(heading.technique, 1, corner).check(origin, points)
    return Instrument(
        name=heading.instrument_config_id,
        technique=heading.technique,
        figures=tuple(settings.items()),
        harmonics=tuple(sorted(set(harmonics))),
    )


def _entries(sections: Mapping[str, Any], origin: str) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for name, value in _flattened(sections, "", origin):
        if name in entries:
            raise InputError(f"{origin}: {name}: this parameter is given twice. Keep one.")
        entries[name] = value
    return entries


def _flattened(value: Any, name: str, origin: str) -> Iterator[tuple[str, Any]]:
    """Each setting under its dotted name, in the order of the file."""
    if name in _REMARKS:
        return
    if isinstance(value, Mapping) and not set(value) & set(Distribution.__struct_fields__):
        for key, entry in value.items():
            yield from _flattened(entry, f"{name}.{key}" if name else str(key), origin)
    elif isinstance(value, list) and name != _HARMONICS:
        if len(value) > MAX_LIST:
            raise InputError(f"{origin}: {name}: {len(value)} entries. Give up to {MAX_LIST}.")
        for index, entry in enumerate(value):
            yield from _flattened(entry, f"{name}[{index}]", origin)
    elif value is not None or "." in name:  # A section with every key commented out is empty.
        yield name, value


def _check_modelled(name: str, technique: Technique, origin: str) -> None:
    key, known = parameters.unindexed(name), MODELLED[technique]
    if key in known:
        return
    if effects := [effect for start, effect in _UNMODELLED.items() if name.startswith(start)]:
        problem = f"spectrove doesn't model {effects[0]}. Remove the key to build without it."
    elif key == _HARMONICS or any(key in keys for keys in MODELLED.values()):
        problem = f"spectrove doesn't model this for {technique}. Remove the key."
    elif f"{key}[]" in known:
        problem = "this is a list. Put its entries in square brackets."
    elif key.removesuffix("[]") in known:
        problem = "this is no list. Give one number, or a distribution with `dist`."
    else:
        problem = f"unknown key. {suggest(key, [*known, *_REMARKS, _HARMONICS])}"
    raise InputError(f"{origin}: {name}: {problem}")


def _check_complete(settings: Mapping[str, Setting], technique: Technique, origin: str) -> None:
    etalons = {name.partition(".")[0] for name in settings if name.startswith("etalons[")}
    for key, limits in MODELLED[technique].items():
        names = [key.replace("[]", f"[{k}]") for k in range(len(etalons) if "[]" in key else 1)]
        for name in names:
            if limits.default is None and name not in settings:
                raise InputError(f"{origin}: {name}: this key is missing. Add it.")


def _setting(name: str, value: Any, place: str) -> Setting:
    if name == "filters.shape":
        value = _numbered_shapes(value, place)
    return convert(value, Setting, place)  # type: ignore[arg-type]


def _numbered_shapes(value: Any, place: str) -> Any:
    if isinstance(value, Mapping) and isinstance(value.get("values"), list):
        return {**value, "values": [_numbered_shapes(shape, place) for shape in value["values"]]}
    if value not in FILTER_SHAPES:
        raise InputError(f"{place}: {value!r} is unknown. {suggest(str(value), FILTER_SHAPES)}")
    return FILTER_SHAPES.index(value)


def find_instrument(
    entry: str, recipe_url: Location | None, origin: str, context: Context
) -> tuple[dict[str, Any], str]:
    """The document that a shipped name, a path or a URL stands for, and its address to show."""
    known = {path.stem: path for path in (shipped.CONFIGS / "instruments").glob("*.yaml")}
    denial = None
    for url in [known[entry]] if entry in known else _candidates(entry, recipe_url):
        options = context.options_for(recipe_url or url)
        if recipe_url:  # A recipe's file can't send its credentials to another service.
            options = options_for(url, file_at(recipe_url, options)[0], options)
        try:
            return parse(read_document(url, options), public_url(url)), public_url(url)
        except MissingError:
            continue
        except DeniedError as error:  # A bucket that can't be listed says this of an absent file.
            denial = denial or error
    near = "beside the recipe, in its project's folder or " if recipe_url else ""
    raise denial or MissingError(
        f"{origin}: there is no file {public_url(entry)!r} {near}in the working directory. Correct "
        f"the path, or name a shipped instrument. {suggest(Path(public_url(entry)).stem, known)}"
    )


def _candidates(entry: str, recipe_url: Location | None) -> Iterator[Location]:
    """Where an instrument's file may be, in the order of precedence."""
    if "://" in entry:
        yield entry
        return
    written = Path(os.path.expanduser(entry))  # noqa: PTH111
    folders: list[Path] = [Path.cwd()]
    remote: list[str] = []
    if recipe_url and (recipe_path := local_path(recipe_url)):
        # SPEKTRAN's rule comes first: the project's top folder, or else the working directory.
        above = recipe_path.resolve().parents
        top = next((path for path in above if (path / "pyproject.toml").is_file()), Path.cwd())
        folders = [top, above[0], Path.cwd()]
    elif recipe_url and not written.is_absolute():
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
