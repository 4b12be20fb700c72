"""The challenge's two scenarios, and the parameters that the model accepts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from spectrove.errors import InputError, first_few
from spectrove.io.addresses import StorageOptions, public_url
from spectrove.numerics.hitran import Lines, lines_hash, read_lines
from spectrove.numerics.molecules import molecules

ScenarioName = Literal["A", "B"]

LIMITS = {
    "O3STR": (0.0, 1.0),
    "CO2MX": (0.0, 2000.0),
    "H2OSTR": (0.0, 10.0),
    "VIS": (0.0, 2.0),
    "G": (0.0, 0.9),
    "ASTMX": (-0.5, 3.0),
    "SSA": (0.5, 1.0),
    "PARM2": (0.0, 80.0),
    "OBSZEN": (0.0, 60.0),
    "PARM1": (0.0, 180.0),
}
WING_CM1 = 25.0
"""How far from its centre a line absorbs."""

_LINE_GASES = ("H2O", "CO2", "O3", "N2O", "CO", "CH4", "O2")


@dataclass(frozen=True)
class Scenario:
    first_cm1: float
    last_cm1: float
    step_cm1: float
    parameters: tuple[str, ...]
    fixed: dict[str, float]
    """The values of the other parameters."""

    @property
    def wavenumbers(self) -> NDArray[np.float64]:
        count = round((self.first_cm1 - self.last_cm1) / self.step_cm1) + 1
        return self.first_cm1 - self.step_cm1 * np.arange(count, dtype=np.float64)

    @property
    def wavelengths(self) -> NDArray[np.float64]:
        return 1e7 / self.wavenumbers


_ANGLES = ("PARM2", "OBSZEN", "PARM1")
SCENARIOS: dict[str, Scenario] = {
    "A": Scenario(
        25010, 3990, 5, ("O3STR", "H2OSTR", "VIS", "G", "ASTMX", "SSA", *_ANGLES), {"CO2MX": 420}
    ),
    "B": Scenario(
        5000,
        4762,
        0.1,
        ("CO2MX", "H2OSTR", "VIS", "ASTMX", *_ANGLES),
        {"O3STR": 0.344, "G": 0.7, "SSA": 0.9},
    ),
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
