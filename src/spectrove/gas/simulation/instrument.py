"""A virtual instrument, and its YAML file."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import msgspec
import numpy as np

from spectrove.documents import Document, convert
from spectrove.errors import InputError, suggest
from spectrove.gas.simulation.figures import Distribution, Figure, landmarks
from spectrove.gas.simulation.parameters import MODELLED, Parameters, Technique, unindexed
from spectrove.gas.variable_names import FILTER_SHAPES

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
    figures: tuple[tuple[str, Figure], ...]
    """Each parameter's name and figure, in the order in which a record draws them."""
    harmonics: tuple[int, ...] = ()


class _Heading(msgspec.Struct):
    instrument_config_id: Annotated[str, msgspec.Meta(min_length=1, max_length=64)]
    technique: Technique


def read_instrument(
    document: Mapping[str, Any], origin: str, points: int, overrides: Mapping[str, Any]
) -> Instrument:
    """The instrument in a YAML document. `overrides` replace or add figures, by dotted name."""
    heading = convert(document, _Heading, origin)
    body = {key: each for key, each in document.items() if key not in _Heading.__struct_fields__}
    entries = _entries(body, origin) | _entries(overrides, origin)
    for key, value in overrides.items():
        if not _entries({key: value}, origin):
            raise InputError(
                f"{origin}: {key}: this overrides no figure. To switch an effect off, set its "
                "size to 0, as in 'etalons[0].amplitude_rel': 0."
            )
    harmonics: tuple[int, ...] = ()
    if heading.technique == "TDLAS-WMS":
        harmonics = convert(entries.pop(_HARMONICS, [1, 2]), Harmonics, f"{origin}: {_HARMONICS}")
    for name in entries:
        _check_modelled(name, heading.technique, origin)
    figures = {name: _figure(name, each, f"{origin}: {name}") for name, each in entries.items()}
    _check_complete(figures, heading.technique, origin)
    for pick in (min, max):
        corner = {name: np.array([pick(landmarks(each))]) for name, each in figures.items()}
        Parameters(heading.technique, 1, corner).check(origin, points)
    return Instrument(
        name=heading.instrument_config_id,
        technique=heading.technique,
        figures=tuple(figures.items()),
        harmonics=tuple(sorted(set(harmonics))),
    )


def _entries(sections: Mapping[str, Any], origin: str) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for name, value in _flattened(sections, "", origin):
        if name in entries:
            raise InputError(f"{origin}: {name}: this figure is given twice. Keep one.")
        entries[name] = value
    return entries


def _flattened(value: Any, name: str, origin: str) -> Iterator[tuple[str, Any]]:
    """Each figure under its dotted name, in the order of the file."""
    if name in _REMARKS:
        return
    if isinstance(value, Mapping) and not set(value) & set(Distribution.__struct_fields__):
        for key, each in value.items():
            yield from _flattened(each, f"{name}.{key}" if name else str(key), origin)
    elif isinstance(value, list) and name != _HARMONICS:
        if len(value) > MAX_LIST:
            raise InputError(f"{origin}: {name}: {len(value)} entries. Give up to {MAX_LIST}.")
        for index, each in enumerate(value):
            yield from _flattened(each, f"{name}[{index}]", origin)
    elif value is not None or "." in name:  # A section with every key commented out is empty.
        yield name, value


def _check_modelled(name: str, technique: Technique, origin: str) -> None:
    key, known = unindexed(name), MODELLED[technique]
    if key in known:
        return
    effect = next((each for start, each in _UNMODELLED.items() if name.startswith(start)), None)
    if effect:
        problem = f"spectrove doesn't model {effect}. Remove the key to build without it."
    elif key == _HARMONICS or any(key in each for each in MODELLED.values()):
        problem = f"spectrove doesn't model this for {technique}. Remove the key."
    elif f"{key}[]" in known:
        problem = "this is a list. Put its entries in square brackets."
    elif key.removesuffix("[]") in known:
        problem = "this is no list. Give one number, or a distribution with `dist`."
    else:
        problem = f"unknown key. {suggest(key, [*known, *_REMARKS, _HARMONICS])}"
    raise InputError(f"{origin}: {name}: {problem}")


def _check_complete(figures: Mapping[str, Figure], technique: Technique, origin: str) -> None:
    etalons = {name.partition(".")[0] for name in figures if name.startswith("etalons[")}
    for key, limits in MODELLED[technique].items():
        names = [key.replace("[]", f"[{k}]") for k in range(len(etalons) if "[]" in key else 1)]
        for name in names:
            if limits.default is None and name not in figures:
                raise InputError(f"{origin}: {name}: this key is missing. Add it.")


def _figure(name: str, value: Any, place: str) -> Figure:
    if name == "filters.shape":
        value = _numbered_shapes(value, place)
    return convert(value, Figure, place)  # type: ignore[arg-type]


def _numbered_shapes(value: Any, place: str) -> Any:
    if isinstance(value, Mapping) and isinstance(value.get("values"), list):
        return {**value, "values": [_numbered_shapes(each, place) for each in value["values"]]}
    if value not in FILTER_SHAPES:
        raise InputError(f"{place}: {value!r} is unknown. {suggest(str(value), FILTER_SHAPES)}")
    return FILTER_SHAPES.index(value)
