"""The spectral lines of each gas: built in, written in the recipe, or from HITRAN."""

from collections.abc import Sequence

import numpy as np

from spectrove.errors import InputError, first_few
from spectrove.gas.simulation.definition import Definition, Gas, Line
from spectrove.gas.simulation.recipe_file import MAX_LINES
from spectrove.io.roots import StorageOptions, public_url
from spectrove.numerics import hitran
from spectrove.numerics.hitran import Lines
from spectrove.numerics.molecules import molecules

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


def hitran_lists(
    gases: Sequence[Gas],
    range_cm1: tuple[float, float],
    files: Sequence[str],
    storage_options: StorageOptions = None,
) -> dict[str, Lines]:
    """The lines of each gas that has none of its own: from `files`, or else from HITRAN itself."""
    lists = {}
    for name in (gas.molecule for gas in gases if not gas.lines):
        number = molecules()[name].hitran_id
        urls = files or [str(hitran.fetch(number, *range_cm1))]
        lists[name] = lines = hitran.read_lines(urls, number, *range_cm1, storage_options)
        if not 0 < len(lines) <= MAX_LINES:
            raise InputError(
                f"{first_few(map(public_url, urls))}: {len(lines):,} lines of {name}'s main "
                f"isotopologue lie from {range_cm1[0]:g} to {range_cm1[1]:g} cm⁻¹, and a gas needs "
                f"1 to {MAX_LINES:,}. Give other --lines, or change wavenumber_range_cm1, "
                "which is in cm⁻¹ and not in nm."
            )
    return lists


def defined_lists(definition: Definition, files: Sequence[str]) -> dict[str, Lines]:
    """The lines of every gas, in order. HITRAN's must be the ones that `definition` pins."""
    lists = {}
    if pin := definition.hitran:
        lists = hitran_lists(definition.gases, pin.range_cm1, files)
        if (found := hitran.lines_hash(*lists.values())) != pin.sha256:
            fetched = (hitran.fetch(molecules()[name].hitran_id, *pin.range_cm1) for name in lists)
            options = " ".join(f"--lines {public_url(str(each))}" for each in files or fetched)
            raise InputError(
                f"{definition.name} is made from the lines with the hash {pin.sha256[:8]}, and "
                f"{'these' if files else 'those that HITRAN serves'} have the hash {found[:8]}. "
                f"Give its own lines with --lines, or build with {options} to get a dataset whose "
                "name ends in their hash."
            )
    return with_own_lines(definition.gases, lists)


def with_own_lines(gases: Sequence[Gas], lists: dict[str, Lines]) -> dict[str, Lines]:
    return {g.molecule: np.array(g.lines) if g.lines else lists[g.molecule] for g in gases}
