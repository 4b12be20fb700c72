"""Conversions between the units of CF files, which are spelled as UDUNITS-2 spells them."""

import functools
import math
import re
import unicodedata
from contextlib import suppress
from typing import Any

from spectrove.errors import InputError, require

# Pint reads "C" as coulombs and "degrees C" as an angle; in a data file they are temperatures.
_TEMPERATURE = re.compile(
    r"(?:deg(?:ree)?s?|°)?[ _.]*(?:(c)(?:elsius|entigrade)?|(k)(?:elvins?)?|(f)(?:ahrenheit)?)"
    r"(?:_scale)?",
    re.I,
)
_SCALES = ("degC", "K", "degF")
# Files spell one practical salinity in all these ways, which Pint would scale by a thousand.
_SALINITY = re.compile(r"psu|pss[-_ ]?(?:19)?78|pss|practical.salinity.*", re.I)
_PER_THOUSAND = re.compile(rf"{_SALINITY.pattern}|1|1(?:\.0?)?e-0?3|0?\.001|ppt", re.I)
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_TERM = re.compile(
    rf"(?:(?P<number>{_NUMBER})(?!-\d)|(?P<name>[%‰°]|[^\W\d](?:\w*[^\W\d])?)|(?P<close>\)))"
    r"(?:(?:\^|\*\*)?(?P<power>[-+]?\d+))?"
    r"|(?P<divide>/|\s+(?i:per)\s)|(?P<open>\()|\s|[*.·](?![*.])|-(?=[^\W\d])"
)
_PHRASES = {
    r"(?i)deg(rees?)?[ _]?(t|true)": "degree",
    r"(?i)unitless|dimensionless|fraction|\(?0 ?- ?1\)?": "1",
    r"K @ 273\.15": "degC",
    r"(?i)dobson units?": "DU",
}
# The names that Pint lacks, or reads otherwise than UDUNITS and data files mean them.
_NAMES = {
    "ppmv": "1e-6",
    "ppbv?": "1e-9",
    "pptv?": "1e-12",
    "ppqv?": "1e-15",
    "‰": "1e-3",
    "mb": "mbar",
    "mph": "mile/hour",
    "nmiles?": "nautical_mile",
    "DU|dobsons?": "446.2e-6*mol/m**2",
    "PVU|potential_vorticity_units?": "1e-6*m**2*K/s/kg",
    "einsteins?": "mol",
    "cal|calories?|IT_calories?": "cal_it",
    "kcal|kilocalories?": "1e3*cal_it",
    "barrels?|bbl": "oil_barrel",
    "mm_?hg|millimeters_Hg": "mmHg",
    "eV|electron_?volts?": "1.602176634e-19*J",
    "arc_degrees?": "degree",
}
_ANGLE = re.compile("deg|°|rad|arc|turn", re.I)
_BY_MASS = re.compile(r"(?:[kmunμ]?g\W+){2}1?|(?:[kmunμ]?g\W*){2}")
_BY_MOLES = re.compile(r"pp[mbtq]v|(?:[munpμ]?mole?\W*){2}1?")


@functools.cache
def conversion(units: str, wanted: str) -> tuple[float, float]:
    """The `scale` and `offset` that turn a value in `units` into `wanted`.

    A difference, such as an anomaly, takes the scale alone.

    >>> conversion("degrees Celsius", "K"), conversion("ppbv", "1e-6")
    ((1.0, 273.15), (0.001, 0.0))
    """
    source, target = _spelling(units), _spelling(wanted)
    if source == target:
        return 1.0, 0.0

    def refusal(remedy: str = "Check the variable and its units") -> InputError:
        return InputError(f"Values in {units!r} can't be converted to {wanted!r}. {remedy}.")

    both = (source, target)
    if any(map(_SALINITY.fullmatch, both)):
        if all(map(_PER_THOUSAND.fullmatch, both)):
            return 1.0, 0.0
        raise refusal()
    is_by_moles = any(map(_BY_MOLES.fullmatch, both))
    if is_by_moles and any(map(_BY_MASS.fullmatch, both)):
        raise refusal("One is a ratio of masses, and one of moles. Convert with the molar masses")
    _registry()  # Say so if Pint is not installed.
    scale = offset = math.nan
    with suppress(Exception):  # Pint's parser passes on the errors of Python's tokenizer.
        ratio = _quantity(source) / _quantity(target)
        if not ratio.dimensionality:  # Pint would cache its error, with the callers' open files.
            scale, offset = float(ratio.to("").magnitude), _offset(source, target)
    if not 0 < abs(scale) < math.inf:
        raise refusal()
    if "ppt" in both and not is_by_moles and max(scale, 1 / scale) > 1e8:
        raise refusal("'ppt' may be per thousand or per trillion: state it as 1e-3 or 1e-12")
    return float(f"{scale:.12g}"), offset


def converts(units: str, wanted: str) -> bool:
    """Whether `conversion` knows a way."""
    with suppress(InputError):
        return bool(conversion(units, wanted))
    return False


@functools.cache
def full_turn(units: str) -> float:
    """A full circle in `units`, or 0 if they are no angle.

    >>> full_turn("Degree true"), full_turn("%")
    (360.0, 0.0)
    """
    text = _spelling(units)
    if text in _SCALES or not _ANGLE.search(text):  # This spares most files Pint's slow import.
        return 0.0
    if not converts(text, "degree") or _quantity(text).to_root_units().units != "radian":
        return 0.0
    return 360 / abs(conversion(units, "degree")[0])


def is_kelvin(units: str) -> bool:
    return _spelling(units) == "K"


def _registry() -> Any:
    return require("cf_xarray.units", "geo").units


def _spelling(units: str) -> str:
    """Units with one spelling for each temperature scale and customary phrase."""
    text = unicodedata.normalize("NFKC", units.replace("º", "°")).replace("−", "-").strip()
    if match := _TEMPERATURE.fullmatch(text):
        return _SCALES[(match.lastindex or 1) - 1]
    # These two are each one name, in a product too.
    text = re.sub(r"(?:\bdeg(?:rees?)? |°)(?=[CKF]\b|[Cc]elsius)", "deg_", text)
    return next((ours for theirs, ours in _PHRASES.items() if re.fullmatch(theirs, text)), text)


def _quantity(units: str) -> Any:
    """One unit as a Pint quantity. For a temperature, that is one degree's difference."""
    expression, position = "", 0
    while position < len(units):
        if not (term := _TERM.match(units, position)):
            raise ValueError(units)
        position = term.end()
        is_factor = term["number"] or term["name"] or term["open"]
        if is_factor and expression[-1:] not in ("", "/", "("):
            expression += "*"
        if term["number"]:
            expression += repr(float(term["number"]))
        elif term["name"]:
            expression += f"({_pint_name(term['name'])})"
        elif term["divide"]:
            expression += "/" if expression else "1/"
        else:
            expression += term["open"] or term["close"] or ""
        expression += f"**{int(term['power'])}" if term["power"] else ""
    return _registry().Quantity(1.0) * _registry().parse_expression(expression or "1")


def _pint_name(name: str) -> str:
    """Pint's name for a unit. UDUNITS ignores case in names, and not in symbols."""
    if (scale := _spelling(name)) in _SCALES and name not in ("c", "k", "f"):
        return scale if scale == "K" else f"delta_{scale}"
    for spelled in (name, name.lower()) if len(name) > 3 or name[:2] == "PP" else (name,):
        if ours := next((_NAMES[key] for key in _NAMES if re.fullmatch(key, spelled)), None):
            return ours
        if spelled in _registry():
            return spelled
    return name


def _offset(source: str, target: str) -> float:
    """The zero of `source` in `target`. Only a temperature, or a multiple of one, has its own."""
    scales = [_spelling(re.sub(rf"^{_NUMBER}[ *]*", "", text)) for text in (source, target)]
    if not {"degC", "degF"} & set(scales) or any("delta_" in text for text in scales):
        return 0.0
    own, other = (scale if scale in _SCALES else "K" for scale in scales)
    zero = _registry().Quantity(0.0, own).to(other).magnitude
    return float(zero * (_quantity(other) / _quantity(target)).to("").magnitude)
