"""Making sure that a recipe's instruments see the lines of its gases."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from spectrove.errors import InputError
from spectrove.gas.simulation.definition import FILTER_POINTS, Definition, Gas, Pool
from spectrove.gas.simulation.figures import Distribution, landmarks
from spectrove.gas.simulation.instrument import Instrument
from spectrove.gas.simulation.recipe_file import MAX_FILTER_POINTS, RecipeFile
from spectrove.numerics.hitran import Lines

FAR_CM1 = 200.0
"""At 1 atm, a line's wing has fallen below 1e-7 of its peak at this distance."""
_NEAR_CM1 = 5.0
_HALF_WIDTH_PER_ATM = 0.06
_DOPPLER_SHARE = 1e-6
"""Typical half-widths of a line: in cm⁻¹ from collisions, and as a share of its wavenumber."""


def filter_points(recipe: RecipeFile, pools: Sequence[Pool], origin: str) -> int | None:
    """How many wavenumbers NDIR's filters need, or `None` if SPEKTRAN's 500 meet every line."""
    if pools[0].instrument.technique != "NDIR":
        if recipe.filter_points:
            raise InputError(f"{origin}: filter_points: only NDIR has filters. Remove the key.")
        return None
    points = recipe.filter_points or max(_resolving_points(pool.instrument) for pool in pools)
    if points > MAX_FILTER_POINTS:
        raise InputError(
            f"{origin}: the filters need {points:,} wavenumbers to resolve the lines, over the "
            f"limit of {MAX_FILTER_POINTS:,}. Narrow them, or bring them closer."
        )
    return None if points == FILTER_POINTS else points


def _resolving_points(instrument: Instrument) -> int:
    figures = dict(instrument.figures)
    ends = [
        centre + side * max(landmarks(figures[f"filters.{channel}_fwhm_cm1"]))
        for channel in ("active", "reference")
        for centre in landmarks(figures[f"filters.{channel}_center_cm1"])
        for side in (-3, 3)
    ]
    pressure = min(landmarks(figures.get("environment.pressure_atm", 1.0)))
    half_width = max(_HALF_WIDTH_PER_ATM * pressure, _DOPPLER_SHARE * max(ends))
    half_widths = (max(ends) - min(ends)) / half_width
    # A sum over a Lorentzian errs by 2·exp(−2π·half-width/step): 1e-5 with two points to each.
    return FILTER_POINTS if half_widths < 2 * FILTER_POINTS else math.ceil(2 * half_widths)


def check_lines_in_reach(
    recipe: RecipeFile, definition: Definition, lists: Mapping[str, Lines], origin: str
) -> None:
    """Refuse a scan far from a gas's lines. `lists` has them if HITRAN's have been read."""
    named = (recipe.gas, *recipe.gas.interferents)
    is_spektrans = recipe.seeding == "spektran" and recipe.line_source == "demo"
    for pool in definition.pools:
        misses = [
            _miss(pool.instrument, gas.molecule, _positions(gas, definition, lists))
            for gas in definition.gases
        ]
        for species, gas, miss in zip(named, definition.gases, misses, strict=True):
            # SPEKTRAN's recipes mix its demo gases, which lie 1100 cm⁻¹ apart, and scan either.
            is_demo = gas.lines and not species.lines
            is_mixed_in = species is not recipe.gas or (is_spektrans and not all(misses))
            is_absent = max(landmarks(species.figure())) == 0
            if miss and not (species.off_line or is_absent or (is_demo and is_mixed_in)):
                raise InputError(f"{origin}: {miss}")


def _miss(instrument: Instrument, molecule: str, positions: Lines) -> str:
    """How an instrument misses a gas's lines, with the remedy, or an empty string."""
    key, centres, reach = _settings(instrument)

    def gap(low: float, high: float) -> float:
        return float(np.maximum(low - positions, positions - high).min()) - reach

    for low, high in centres:
        # Around 3162, where methane absorbs most, a wavelength in nm is close to its wavenumber.
        fits_as_nm = gap(1e7 / high, 1e7 / low) < _NEAR_CM1
        if gap(low, high) > (_NEAR_CM1 if fits_as_nm else FAR_CM1):
            centre = (low + high) / 2
            nearest = positions[np.abs(positions - centre).argmin()]
            return (
                f"{instrument.name} has {key} at {centre:g} cm⁻¹, far from every line of "
                f"{molecule}: the nearest is at {nearest:g} cm⁻¹. Give both as wavenumbers, and "
                f"not in nm or µm ({centre:g} nm is {1e7 / centre:.6g} cm⁻¹). If the scan is meant "
                "to miss this gas, give the gas `off_line: true`."
            )
    return ""


def _positions(gas: Gas, definition: Definition, lists: Mapping[str, Lines]) -> Lines:
    if gas.molecule in lists:
        return lists[gas.molecule][:, 0]
    if gas.lines or not definition.hitran:
        return np.array([line[0] for line in gas.lines])
    # Pinned lines are not fetched until they are needed, so their range stands in for them.
    return np.linspace(*definition.hitran.range_cm1, 10_000)


def _settings(instrument: Instrument) -> tuple[str, list[tuple[float, float]], float]:
    """The key that tunes an instrument, that key's ranges, and how far it sees from there."""
    figures = dict(instrument.figures)

    def largest(name: str) -> float:
        return max(map(abs, landmarks(figures.get(name, 0.0))))

    key = "laser.center_wavenumber_cm1"
    reach = largest("laser.scan_range_cm1") / 2 + largest("modulation.depth_cm1")
    if instrument.technique == "NDIR":
        key, reach = "filters.active_center_cm1", largest("filters.active_fwhm_cm1")
    centre = figures[key]
    values = landmarks(centre)
    if isinstance(centre, Distribution) and centre.dist == "choice":
        return key, [(value, value) for value in values], reach
    return key, [(values[0], values[-1])], reach
