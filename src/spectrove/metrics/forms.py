"""The forms of a prediction: one value, members, quantiles, or a normal distribution."""

from typing import Any, NamedTuple, Self

import numpy as np

from spectrove.array_types import Floats, Mask
from spectrove.errors import InputError, first_few
from spectrove.metrics.pairs import NormalPair, Pair, QuantilePair


class Form(NamedTuple):
    """What the numbers that predict one true value stand for. By default there is just one."""

    size: int = 0
    """How many members or quantiles there are; 2 for a mean and a standard deviation."""
    levels: tuple[float, ...] = ()
    """Those of the quantiles, in the order in which they are given."""
    is_normal: bool = False

    @classmethod
    def of_quantiles(cls, levels: Any, origin: str) -> Self:
        """Quantiles at these levels, rid of rounding errors such as float32's 0.0500000007."""
        given = np.ravel(levels)
        if given.dtype.kind == "f":
            short = given.astype(np.float32)
            given = np.where(short == given, short.astype(str).astype(float), given.round(12))
            if 2 <= len(set(given[(given > 0) & (given < 1)])) == len(given):
                return cls(len(given), tuple(given.tolist()))
        raise InputError(
            f"{origin} has the quantile levels {first_few(given)}. Give 2 or more different "
            "numbers between 0 and 1, such as 0.05, 0.5 and 0.95."
        )

    def __str__(self) -> str:
        if self.levels:
            return f"a set of quantiles from {min(self.levels):g} to {max(self.levels):g}"
        if self.is_normal:
            return "a mean and a standard deviation"
        return f"an ensemble of {self.size}" if self.size else "a single prediction"

    @property
    def is_ensemble(self) -> bool:
        return bool(self.size) and not self.levels and not self.is_normal

    def arranged(self, values: Floats, origin: str) -> Floats:
        """Quantiles or (mean, deviation) on a first axis, checked, with the levels ascending.

        Where one of a value's numbers is not finite, all become NaN, so that any metric finds it.
        """
        if not (is_finite := np.isfinite(values)).all():
            values = np.where(is_finite.all(axis=0), values, np.nan)
        if self.is_normal and (values[1] < 0).any():
            raise InputError(
                f"{origin} has a negative standard deviation, {np.nanmin(values[1]):g}. Give 0 or "
                "more: not a logarithm, nor a mark for a gap."
            )
        if self.levels:
            levels, values = sorted(self.levels), values[np.argsort(self.levels)]
            if (is_crossed := values[1:] < values[:-1]).any():
                at, *place = np.unravel_index(is_crossed.argmax(), is_crossed.shape)
                raise InputError(
                    f"{origin} has quantiles that cross: {values[at, *place]} at the level "
                    f"{levels[at]:g}, and {values[at + 1, *place]} at {levels[at + 1]:g}. Sort "
                    "the quantiles of each value."
                )
        return values

    def pair(
        self,
        values: Floats,
        truth: Floats,
        weights: Floats | None = None,
        unscored: Mask | None = None,
        turn: float = 0,
    ) -> Pair:
        """Predictions, which are `arranged` unless they are members, beside their truth."""
        if self.levels:
            return QuantilePair(self.levels, values, truth, weights, unscored)
        if self.is_normal:
            return NormalPair(values[1], values[0], truth, weights, unscored)
        return Pair(values, truth, weights, unscored, turn)


NORMAL = Form(2, is_normal=True)
