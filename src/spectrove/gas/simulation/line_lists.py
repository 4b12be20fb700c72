"""The spectral lines of each gas, and whether an instrument's scan or filter comes near them."""

import numpy as np

from spectrove.array_types import Floats
from spectrove.datasets.context import Context
from spectrove.errors import InputError, first_few
from spectrove.gas.simulation.definition import Gas, GasDefinition, Line
from spectrove.gas.simulation.instrument import Instrument
from spectrove.gas.simulation.parameters import Distribution
from spectrove.io.addresses import public_url
from spectrove.numerics import hitran
from spectrove.numerics.molecules import molecules

MAX_LINES = 200_000
_FAR_CM1 = 200.0
"""At 1 atm, a line's wing has fallen below 1e-7 of its peak at this distance."""
_NEAR_CM1 = 5.0

# SPEKTRAN's demonstration lines (CC BY 4.0). They resemble real ones, but are not measurements.
DEMO_LINES: dict[str, tuple[Line, ...]] = {
    "CH4": (
        (6046.9647, 1.2e-21, 0.060, 0.075, 0.72, -0.008, 62.88),
        (6046.4180, 4.0e-22, 0.062, 0.078, 0.70, -0.007, 104.77),
        (6047.5100, 2.5e-22, 0.058, 0.073, 0.74, -0.009, 157.13),
    ),
    "H2O": (
        (7185.597, 7.29e-23, 0.0445, 0.320, 0.65, -0.004, 212.16),
        (7186.758, 3.11e-23, 0.0512, 0.365, 0.61, 0.003, 142.28),
        (7189.132, 1.85e-23, 0.0398, 0.298, 0.69, -0.006, 325.62),
    ),
}


def line_lists(
    definition: GasDefinition, context: Context | None, *, check_pin: bool = True
) -> tuple[dict[str, Floats], str]:
    """The lines of every gas, by molecule, and the hash of those that are HITRAN's.

    HITRAN's come from the files that the user gave, or else are fetched.
    """
    lists = {gas.molecule: np.array(gas.lines) for gas in definition.gases}
    if not (pin := definition.hitran):
        return lists, ""
    given, (low, high) = context and context.side_files.get("lines"), pin.range_cm1
    lacking = {name: molecules()[name].hitran_id for name in lists if not lists[name].size}
    used: dict[str, None] = {}
    for molecule, number in lacking.items():
        urls = given or [str(hitran.fetch(number, low, high))]
        used |= dict.fromkeys(f"--lines {public_url(url)}" for url in urls)
        options = context.options_for(*urls) if context else None
        lists[molecule] = hitran.read_lines(urls, number, low, high, options)
        if not 0 < (count := len(lists[molecule])) <= MAX_LINES:
            raise InputError(
                f"{first_few(map(public_url, urls))}: {count:,} lines of {molecule}'s main "
                f"isotopologue lie from {low:g} to {high:g} cm⁻¹, and a gas needs 1 to "
                f"{MAX_LINES:,}. Give other --lines, or change wavenumber_range_cm1, which is in "
                "cm⁻¹ and not in nm."
            )
    sha256 = hitran.lines_hash(*(lists[molecule] for molecule in lacking))
    if check_pin and sha256 != pin.sha256:
        these = "these" if given else "those that HITRAN serves"
        raise InputError(
            f"{definition.name} is made from the lines with the hash {pin.sha256[:8]}, and {these} "
            f"have the hash {sha256[:8]}. Give its own lines with --lines, or build with "
            f"{' '.join(used)} to get a dataset whose name ends in their hash."
        )
    return lists, sha256


def missed_lines(
    instrument: Instrument, gas: Gas, definition: GasDefinition, lists: dict[str, Floats]
) -> str:
    """How an instrument misses a gas's lines, with the remedy, or an empty string."""
    if definition.hitran and not (lists or gas.lines):
        # Pinned lines are not fetched until they are needed, so their range stands in for them.
        positions = np.linspace(*definition.hitran.range_cm1, 10_000)
    else:
        positions = np.array(gas.lines or lists[gas.molecule])[:, 0]

    def largest(name: str) -> float:
        return max(map(abs, instrument.bounds(name)))

    def gap(low: float, high: float) -> float:
        return float(np.maximum(low - positions, positions - high).min()) - reach

    key = "laser.center_wavenumber_cm1"
    reach = largest("laser.scan_range_cm1") / 2 + largest("modulation.depth_cm1")
    if instrument.technique == "NDIR":
        key, reach = "filters.active_center_cm1", largest("filters.active_fwhm_cm1")
    setting, centres = dict(instrument.figures)[key], instrument.bounds(key)
    is_choice = isinstance(setting, Distribution) and setting.dist == "choice"
    for low, high in [(at, at) for at in centres] if is_choice else [(centres[0], centres[-1])]:
        # Around 3162, where methane absorbs most, a wavelength in nm is close to its wavenumber.
        fits_as_nm = gap(1e7 / high, 1e7 / low) < _NEAR_CM1
        if gap(low, high) > (_NEAR_CM1 if fits_as_nm else _FAR_CM1):
            centre = (low + high) / 2
            nearest = positions[np.abs(positions - centre).argmin()]
            return (
                f"{instrument.name} has {key} at {centre:g} cm⁻¹, far from every line of "
                f"{gas.molecule}: the nearest is at {nearest:g} cm⁻¹. Give both as wavenumbers, "
                f"and not in nm or µm ({centre:g} nm is {1e7 / centre:.6g} cm⁻¹). If the scan is "
                "meant to miss this gas, give the gas `off_line: true`."
            )
    return ""
