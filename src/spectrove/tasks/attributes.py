"""What a variable's CF attributes declare about its values."""

import re
from collections.abc import Collection, Hashable, Mapping
from typing import Any

from spectrove.contracts.terms import Quantity
from spectrove.geo.units import full_turn

Attributes = Mapping[Hashable, Any]

# These are matched against standard names, which are a fixed vocabulary.
_DIFFERENCE = re.compile(
    r"(^|_)(anomaly|difference|change|depression|standard_deviation)($|_| )| standard_error"
)
_DIRECTION = re.compile(r"(^|_)(direction|azimuth|bearing|course|heading|orientation)($|_)")
_DEPTH = re.compile(r"depth(_below_.*)?|sea_water_pressure(_due_to_sea_water)?")
_COMPASS_UNITS = re.compile(r"deg(rees?)?[ _]?(t|true)", re.I)
_SPREADS = ("standard_deviation", "range", "variance")


def declared_quantity(attrs: Attributes, units: str) -> Quantity | None:
    """The kind of values, if it is declared. Anomalies often keep their source's standard name."""
    metadata, name = str(attrs.get("units_metadata")), str(attrs.get("standard_name"))
    if re.search(r"temperature:\s*on_scale", metadata):
        return "absolute"
    if (
        re.search(r"temperature:\s*difference", metadata)
        or units.startswith(("delta_", "Δ"))
        or _DIFFERENCE.search(name)
        or any(f": {method}" in str(attrs.get("cell_methods")) for method in _SPREADS)
    ):
        return "difference"
    if _COMPASS_UNITS.fullmatch(units) or (_DIRECTION.search(name) and full_turn(units or "deg")):
        return "direction"
    return None


def time_method(attrs: Attributes, time_names: Collection[Hashable]) -> str:
    """The last of `cell_methods` that applies to time, or empty text.

    >>> time_method({"cell_methods": "area: time: sum (interval: 1 hour) depth: mean"}, ["time"])
    'sum'
    """
    text = re.sub(r"\(.*?\)", "", str(attrs.get("cell_methods", "")))
    methods = [
        method
        for names, method in re.findall(r"((?:\w+\s*:\s*)+)(\w+)", text)
        if set(re.findall(r"\w+", names)) & set(time_names)
    ]
    return methods[-1].lower() if methods else ""


def is_depth(attrs: Attributes) -> bool:
    return attrs.get("positive") == "down" or bool(
        _DEPTH.fullmatch(str(attrs.get("standard_name")))
    )


def is_vertical(attrs: Attributes) -> bool:
    return is_depth(attrs) or "positive" in attrs or attrs.get("axis") == "Z"
