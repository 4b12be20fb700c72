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
from spectrove.gas.simulation.parameters import MODELLED, Distribution, Setting, Technique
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
_Harmonic = Annotated[int, msgspec.Meta(ge=1, le=4)]
_Harmonics = Annotated[tuple[_Harmonic, ...], msgspec.Meta(min_length=1)]


class Instrument(Document, frozen=True, kw_only=True):
    name: str
    technique: Technique
    figures: tuple[tuple[str, Setting], ...]
    """Each parameter's name and setting, in the order in which a record draws them."""
    harmonics: tuple[int, ...] = ()

    def bounds(self, name: str) -> tuple[float, ...]:
        """The `bounding_values` of a parameter's setting, or of its default."""
        limits = MODELLED[self.technique].get(name)
        default = (limits and limits.default) or 0.0
        return parameters.bounding_values(dict(self.figures).get(name, default))


class _Heading(msgspec.Struct):
    instrument_config_id: Annotated[str, msgspec.Meta(min_length=1, max_length=64)]
    technique: Technique


def read_instrument(
    document: Mapping[str, Any], origin: str, points: int, overrides: Mapping[str, Any]
) -> Instrument:
    """The instrument in a YAML document. `overrides` replace or add settings, by dotted name."""
    heading = convert(document, _Heading, origin)
    technique = heading.technique
    entries = _flattened(document, "", origin) | _flattened(overrides, "", origin)
    for key, value in overrides.items():
        if not _flattened(value, key, origin):
            raise InputError(
                f"{origin}: {key}: this overrides no parameter. To switch an effect off, set its "
                "size to 0, as in 'etalons[0].amplitude_rel': 0."
            )
    harmonics: tuple[int, ...] = ()
    if technique == "TDLAS-WMS":
        harmonics = convert(entries.pop(_HARMONICS, [1, 2]), _Harmonics, f"{origin}: {_HARMONICS}")
    settings = {name: _setting(name, value, technique, origin) for name, value in entries.items()}
    for key in (key for key, limits in MODELLED[technique].items() if limits.default is None):
        for name in parameters.indexed(key, settings):
            if name not in settings:
                raise InputError(f"{origin}: {name}: this key is missing. Add it.")
    instrument = Instrument(
        name=heading.instrument_config_id,
        technique=technique,
        figures=tuple(settings.items()),
        harmonics=tuple(sorted(set(harmonics))),
    )
    for extreme in (min, max):
        corner = {name: np.array([extreme(instrument.bounds(name))]) for name in settings}
        parameters.Parameters(technique, corner, np.zeros(1)).check(origin, points)
    return instrument


def _flattened(value: Any, name: str, origin: str) -> dict[str, Any]:
    """The settings in the part of a file called `name`, by dotted name and in the file's order."""
    # A section with every key commented out is None.
    if name in (*_REMARKS, *_Heading.__struct_fields__) or (value is None and "." not in name):
        return {}
    if isinstance(value, Mapping) and not set(value) & set(Distribution.__struct_fields__):
        parts = [(f"{name}.{key}" if name else str(key), part) for key, part in value.items()]
    elif isinstance(value, list) and name != _HARMONICS:
        if len(value) > MAX_LIST:
            raise InputError(f"{origin}: {name}: {len(value)} entries. Give up to {MAX_LIST}.")
        parts = [(f"{name}[{index}]", part) for index, part in enumerate(value)]
    else:
        return {name: value}
    entries: dict[str, Any] = {}
    for found in (_flattened(part, key, origin) for key, part in parts):
        if twice := found.keys() & entries.keys():
            raise InputError(f"{origin}: {min(twice)}: this parameter is given twice. Keep one.")
        entries |= found
    return entries


def _setting(name: str, value: Any, technique: Technique, origin: str) -> Setting:
    """The setting of a parameter, which the technique must model."""
    key, known, place = parameters.unindexed(name), MODELLED[technique], f"{origin}: {name}"
    if key in known:
        numbers = _numbered_shapes(value, place) if key == "filters.shape" else value
        return convert(numbers, Setting, place)  # type: ignore[arg-type]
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
    raise InputError(f"{place}: {problem}")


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
        # From the URL's folder, then from those above it. A signed query is kept.
        address, mark, query = os.fspath(recipe_url).partition("?")
        scheme, _, rest = address.partition("://")
        host, *parts = rest.rpartition("/")[0].split("/")
        paths = (posixpath.join("/", *parts[:depth], entry) for depth in range(len(parts), -1, -1))
        remote = [f"{scheme}://{host}{posixpath.normpath(path)}{mark}{query}" for path in paths]
    yield from remote[:1]
    yield from (folder / written for folder in folders if (folder / written).is_file())
    if len(written.parts) > 1:  # Such as configs/instruments/a.yaml, from a project's top folder.
        yield from remote[1:]
