"""The secret seed, and all that follows from it. No part tells anything of another."""

import hmac
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from spectrove.challenge import stored
from spectrove.challenge.rules import Draw
from spectrove.datasets.schema import Access, Source

_BYTES = 16


@dataclass(frozen=True)
class Seed:
    digits: str = field(repr=False)

    @classmethod
    def fresh(cls) -> Self:
        return cls(secrets.token_hex(_BYTES))

    @property
    def commitment(self) -> str:
        return stored.sha256(self.digits.encode())

    def key(self, purpose: str) -> bytes:
        return hmac.digest(self.digits.encode(), purpose.encode(), "sha256")[:_BYTES]

    def source(self, name: str, draw: Draw, access: Access, lines: Sequence[str] = ()) -> Source:
        """The gas dataset `name`, drawn anew by the recipe of another."""
        from spectrove.gas.generator import reseeded

        seed = int.from_bytes(self.key(f"dataset {name}"))
        return reseeded(draw.recipe, seed, name, lines, access)
