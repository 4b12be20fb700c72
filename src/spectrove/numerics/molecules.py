"""Physical constants, and the mass and partition sum of each molecule's main isotopologue.

Constants are CODATA 2018, in CGS units. The partition sums are TIPS-2021 (Gamache et al., JQSRT
271, 107713, 2021) as HAPI tabulates them (Kochanov et al., JQSRT 177, 15, 2016).
"""

import functools
from pathlib import Path

import msgspec

PLANCK = 6.62607015e-27
LIGHT_SPEED = 2.99792458e10
BOLTZMANN = 1.380649e-16
ATOMIC_MASS = 1.66053906660e-24
ATMOSPHERE = 1.01325e6
SECOND_RADIATION = PLANCK * LIGHT_SPEED / BOLTZMANN

TABLE_STEP_K = 10.0


class Molecule(msgspec.Struct, frozen=True):
    hitran_id: int
    mass_u: float
    partition_sums: tuple[float, ...]
    """At 10 K, 20 K, and so on."""

    @property
    def temperature_range(self) -> tuple[float, float]:
        """Where the table has two nodes on each side, in K."""
        return 2 * TABLE_STEP_K, (len(self.partition_sums) - 2) * TABLE_STEP_K


@functools.cache
def molecules() -> dict[str, Molecule]:
    """The molecules that can be modelled, by formula."""
    table = Path(__file__).with_suffix(".json").read_bytes()
    return msgspec.json.decode(table, type=dict[str, Molecule])
