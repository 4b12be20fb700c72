"""A figure of an instrument or a gas: a plain number, or a distribution that each record draws."""

import math
from typing import Literal

from spectrove.documents import Document

_KEYS = {
    "uniform": ("low", "high"),
    "loguniform": ("low", "high"),
    "normal": ("mean", "sigma"),
    "choice": ("values",),
}


class Distribution(Document, frozen=True, kw_only=True):
    dist: Literal["uniform", "loguniform", "normal", "choice"]
    low: float | None = None
    high: float | None = None
    mean: float | None = None
    sigma: float | None = None
    values: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        given = [key for key in self.__struct_fields__[1:] if getattr(self, key) not in (None, ())]
        if tuple(given) != _KEYS[self.dist]:
            raise ValueError(
                f"a {self.dist} distribution has {' and '.join(given) or 'no figures'}. "
                f"Give it just {' and '.join(_KEYS[self.dist])}."
            )
        if not all(map(math.isfinite, self.arguments)):
            raise ValueError(f"{self.arguments} is not finite. Give ordinary numbers.")
        first, last = self.arguments[0], self.arguments[-1]
        if self.dist == "normal" and last < 0:
            raise ValueError(f"sigma is {last:g}. Make it 0 or more.")
        if self.low is not None and first > last:
            raise ValueError(f"low ({first:g}) is above high ({last:g}). Swap them.")
        if self.dist == "loguniform" and first < 1e-300:
            raise ValueError(f"low is {first:g}, which has no logarithm. Make it positive.")

    @property
    def arguments(self) -> tuple[float, ...]:
        """Low and high, mean and sigma, or the values."""
        return self.values or tuple(getattr(self, key) for key in _KEYS[self.dist])


Figure = float | Distribution


def landmarks(figure: Figure) -> tuple[float, ...]:
    """The values that are sure to come up, or to be approached: the bounds, or else the mean."""
    if not isinstance(figure, Distribution):
        return (figure,)
    return figure.arguments[:1] if figure.dist == "normal" else figure.arguments
