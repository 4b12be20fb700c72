"""A record's `meta` attribute, to and from our variables."""

import functools
import hashlib
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from spectrove.gas.variable_names import DATA_SHEET, FILTER_SHAPES, concentration_name

_SHAPE = "filters.shape"
# Our names for what SPEKTRAN has no field for.
_EXTRAS = ("series", "time", "stream")
_steps = functools.cache(re.compile(r"\[?[^.\[\]]+").findall)  # "a[0].b" is "a", "[0" and "b".


class _MetaPart(msgspec.Struct, omit_defaults=True):
    """Fields that are not declared are passed over."""


class GasAmount(_MetaPart):
    molecule: str
    concentration_ppm: float


class Labels(_MetaPart):
    species: list[GasAmount] = []
    ood_label: int | None = None


class GasState(_MetaPart):
    temperature_K: float | None = None
    pressure_atm: float | None = None
    path_length_m: float | None = None
    interferents: list[GasAmount] = []


class NoiseConfig(_MetaPart):
    sampled: dict[str, Any] = {}
    spawn_key: list[int] = []


class Provenance(_MetaPart):
    random_seed: int | None = None
    instrument_config_id: str | None = None
    noise_config: NoiseConfig = msgspec.field(default_factory=NoiseConfig)


class RecordMeta(_MetaPart):
    record_id: str = ""
    technique: str = ""
    provenance: Provenance = msgspec.field(default_factory=Provenance)
    labels: Labels = msgspec.field(default_factory=Labels)
    conditions: GasState = msgspec.field(default_factory=GasState)
    spectrove: dict[str, int | float] = {}

    @property
    def gases(self) -> list[GasAmount]:
        return self.labels.species + self.conditions.interferents

    def dataset_attrs(self, interval: float | None) -> dict[str, Any]:
        """What all records of a dataset have in common, with the seconds between its scans."""
        attrs = {
            "technique": self.technique,
            "molecule": next((gas.molecule for gas in self.gases), None),
            "path_length_m": self.conditions.path_length_m,
            "scan_interval_s": interval,
        }
        return {name: value for name, value in attrs.items() if value is not None}

    def parameters(self) -> dict[str, float]:
        """The sampled instrument parameters, by dotted name."""
        return dict(_flattened(self.provenance.noise_config.sampled, ""))

    def scalars(self, parameters: Mapping[str, float]) -> dict[str, Any]:
        """The values of our variables that it gives."""
        found: dict[str, Any] = {
            "temperature_K": self.conditions.temperature_K,
            "pressure_atm": self.conditions.pressure_atm,
            "ood_label": self.labels.ood_label,
            "instrument": self.provenance.instrument_config_id,
        }
        seed, spawn_key = self.provenance.random_seed, self.provenance.noise_config.spawn_key
        if seed is not None and spawn_key:
            digest = hashlib.sha256(repr((seed, spawn_key)).encode()).digest()
            found["stream"] = int.from_bytes(digest[:7])
        if self.labels.species:
            found["concentration_ppm"] = self.labels.species[0].concentration_ppm
        if len(self.gases) > 1:
            found |= {concentration_name(gas.molecule): gas.concentration_ppm for gas in self.gases}
        if self.technique == "NDIR":
            found |= {name: parameters.get(key) for name, key in DATA_SHEET.items()}
            found["filter_shape"] = FILTER_SHAPES[int(parameters.get(_SHAPE, 0))]
        found |= {name: self.spectrove[name] for name in _EXTRAS if name in self.spectrove}
        return {name: value for name, value in found.items() if value is not None}


def meta_of(
    scalars: Mapping[str, Any], parameters: Mapping[str, float], attrs: Mapping[str, Any]
) -> RecordMeta:
    """The `meta` of a record with these values, in a dataset with these attributes."""
    molecule = attrs.get("molecule", "CH4")
    own = ("concentration_ppm", concentration_name(molecule))
    sampled = {key: value for key, value in parameters.items() if not math.isnan(value)}
    sampled |= {key: scalars[name] for name, key in DATA_SHEET.items() if name in scalars}
    if "filter_shape" in scalars:
        sampled[_SHAPE] = scalars["filter_shape"]
    return RecordMeta(
        record_id=scalars["record_id"],
        technique=attrs["technique"],
        provenance=Provenance(
            # SPEKTRAN tells series apart by their seeds. Ours may be secret, so this stands in.
            random_seed=scalars.get("series"),
            instrument_config_id=scalars.get("instrument"),
            noise_config=NoiseConfig(_nested(sampled)),
        ),
        labels=Labels(
            [GasAmount(molecule, scalars[name]) for name in own if name in scalars][:1],
            scalars.get("ood_label"),
        ),
        conditions=GasState(
            scalars.get("temperature_K"),
            scalars.get("pressure_atm"),
            attrs.get("path_length_m"),
            [
                GasAmount(name.removesuffix("_ppm").upper(), value)
                for name, value in scalars.items()
                if name.endswith("_ppm") and name not in own
            ],
        ),
        spectrove={name: scalars[name] for name in _EXTRAS if name in scalars},
    )


def _flattened(value: object, name: str) -> Iterator[tuple[str, float]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flattened(item, f"{name}.{key}" if name else key)
    elif isinstance(value, list) and name != "modulation.harmonics":
        for index, item in enumerate(value):
            yield from _flattened(item, f"{name}[{index}]")
    elif isinstance(value, int | float):
        yield name, float(value)
    elif name == _SHAPE:
        if value not in FILTER_SHAPES:
            raise ValueError(f"{_SHAPE} is {value!r}, and not one of {', '.join(FILTER_SHAPES)}")
        yield name, FILTER_SHAPES.index(value)


def _nested(parameters: Mapping[str, float | str]) -> dict[str, Any]:
    """The inverse of `_flattened`."""
    tree: dict[Any, Any] = {}
    for name, value in parameters.items():
        *path, last = _steps(name)
        branch = tree
        for step in path:
            branch = branch.setdefault(step, {})
        branch[last] = value
    return {key: _with_lists(branch) for key, branch in tree.items()}


def _with_lists(tree: object) -> object:
    if not isinstance(tree, dict):
        return tree
    if all(key[0] == "[" for key in tree):
        return [_with_lists(tree[key]) for key in sorted(tree, key=lambda key: int(key[1:]))]
    return {key: _with_lists(branch) for key, branch in tree.items()}
