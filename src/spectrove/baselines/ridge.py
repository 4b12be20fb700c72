"""`ridge`: linear regression on a record's inputs, with a penalty on the weights."""

from typing import Annotated

import msgspec

from spectrove.baselines.interface import Training
from spectrove.baselines.linear import Candidate, LinearMethod, Products
from spectrove.contracts.terms import Positive

_Penalties = Annotated[tuple[Positive, ...], msgspec.Meta(min_length=1, max_length=100)]


class Ridge(LinearMethod, frozen=True, kw_only=True):
    """Ridge regression with an intercept, on features standardised by the training split."""

    alphas: _Penalties = (0.1, 1.0, 10.0, 100.0, 1000.0)
    """Each target takes the penalty with the least MAE on val; with no val, the middle one."""

    error_power = 1

    def candidates(self, products: Products, training: Training) -> list[Candidate]:
        alphas = self.alphas if training.contract.val else [self.alphas[len(self.alphas) // 2]]
        return [(products.ridge(alpha),) for alpha in alphas]
