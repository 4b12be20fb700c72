"""The challenge's two scenarios, and the line lists that a user may give for scenario B."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from spectrove.array_types import Floats
from spectrove.errors import InputError, first_few
from spectrove.io.addresses import StorageOptions, public_url
from spectrove.numerics.hitran import Lines, lines_hash, read_lines
from spectrove.numerics.molecules import molecules

WING_CM1 = 25.0
"""How far from its centre a line absorbs."""

_LINE_GASES = ("H2O", "CO2", "O3", "N2O", "CO", "CH4", "O2")


@dataclass(frozen=True)
class Scenario:
    """A spectral grid in cm⁻¹, and the parameters that vary."""

    first_cm1: float
    last_cm1: float
    step_cm1: float
    parameters: tuple[str, ...]
    fixed: dict[str, float]
    """The values of the other parameters."""

    @property
    def wavenumbers(self) -> Floats:
        count = round((self.first_cm1 - self.last_cm1) / self.step_cm1) + 1
        return self.first_cm1 - self.step_cm1 * np.arange(count, dtype=np.float64)

    @property
    def wavelengths(self) -> Floats:
        return 1e7 / self.wavenumbers


_ANGLES = ("PARM2", "OBSZEN", "PARM1")
_VARIED_IN_A = ("O3STR", "H2OSTR", "VIS", "G", "ASTMX", "SSA", *_ANGLES)
_VARIED_IN_B = ("CO2MX", "H2OSTR", "VIS", "ASTMX", *_ANGLES)
SCENARIOS = {
    "A": Scenario(25010, 3990, 5, _VARIED_IN_A, {"CO2MX": 420}),
    "B": Scenario(5000, 4762, 0.1, _VARIED_IN_B, {"O3STR": 0.344, "G": 0.7, "SSA": 0.9}),
}


@dataclass(frozen=True)
class LineLists:
    """The lines that a user's files give, by formula. Equal hashes mean equal lists."""

    sha256: str = ""
    by_gas: dict[str, Lines] = field(default_factory=dict, compare=False)


def read_line_lists(urls: Sequence[str], storage_options: StorageOptions = None) -> LineLists:
    """The lines that reach into scenario B."""
    if not urls:
        return LineLists()
    low, high = SCENARIOS["B"].last_cm1 - WING_CM1, SCENARIOS["B"].first_cm1 + WING_CM1
    lists = {
        gas: read_lines(urls, molecules()[gas].hitran_id, low, high, storage_options)
        for gas in _LINE_GASES
    }
    found = {gas: lines for gas, lines in lists.items() if len(lines)}
    if not found:
        raise InputError(
            f"{first_few(map(public_url, urls))}: no lines of {', '.join(_LINE_GASES)} lie from "
            f"{low:g} to {high:g} cm⁻¹. Give HITRAN files for that range, or none."
        )
    return LineLists(lines_hash(*lists.values()), found)
