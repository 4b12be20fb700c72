"""Conversions between the units of CF files."""

import functools
import re
from typing import Any

from spectrove.errors import InputError, require

# Pint reads "C" as coulombs and "degrees C" as an angle; in a data file they are temperatures.
_TEMPERATURE = re.compile(
    r"(?:deg(?:rees?)?|[°º])?[ _.]*(?:(c)(?:elsius|entigrade)?|(k)(?:elvin)?|(f)(?:ahrenheit)?)",
    re.I,
)
# Files spell one practical salinity in all these ways, which Pint would scale by a thousand.
_SALINITY = re.compile(r"psu|pss[-_ ]?(?:19)?78|pss|practical.salinity.*", re.I)
_PER_THOUSAND = re.compile(rf"{_SALINITY.pattern}|1|1(?:\.0?)?e-0?3|0?\.001|ppt", re.I)
_MISREAD = {"mb": "mbar"}


def _spelling(units: str) -> str:
    if match := _TEMPERATURE.fullmatch(units.strip()):
        return ("degC", "K", "degF")[(match.lastindex or 1) - 1]
    return _MISREAD.get(units.strip(), units.strip())


@functools.cache
def conversion(units: str, wanted: str) -> tuple[float, float]:
    """The `scale` and `offset` that turn a value in `units` into `wanted`.

    A difference, such as an anomaly, takes the scale alone.

    >>> conversion("degrees Celsius", "K")
    (1.0, 273.15)
    """
    source, target = _spelling(units), _spelling(wanted)
    if source == target:
        return 1.0, 0.0
    refusal = InputError(
        f"Values in {units!r} can't be converted to {wanted!r}. Check the variable and its units."
    )
    if _SALINITY.fullmatch(source) or _SALINITY.fullmatch(target):
        if _PER_THOUSAND.fullmatch(source) and _PER_THOUSAND.fullmatch(target):
            return 1.0, 0.0
        raise refusal
    registry: Any = require("cf_xarray.units", "geo").units
    try:
        offset = registry.Quantity(0.0, source).to(target)
        scale = (registry.Quantity(1.0, source).to(target) - offset).magnitude
    except Exception as error:  # Pint's parser passes on the errors of Python's tokenizer.
        raise refusal from error
    return float(f"{scale:.12g}"), float(offset.magnitude)
