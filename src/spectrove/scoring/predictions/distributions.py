"""Bringing quantiles and normal distributions into the shape of an ensemble, which is matched."""

from dataclasses import replace

import numpy as np

from spectrove.contracts.terms import MEMBER, QUANTILE, STD
from spectrove.errors import InputError
from spectrove.metrics.forms import Form
from spectrove.scoring.predictions.datatypes import Block, Expected, Predictions


def stacked(predictions: Predictions, expected: Expected, form: Form) -> Predictions:
    """Each variable with its quantiles, or its mean and deviation, along a last `member`."""
    given, origin = predictions.variables, predictions.origin
    variables = {name: given[name] for name in expected.variables}
    for name in expected.probabilistic:
        dims = given[name].dims
        if form.is_normal and set(dims) != set(given[name + STD].dims):
            raise InputError(f"{origin} must give {name}{STD} the dimensions of {name}, {dims}.")
        if form.levels and QUANTILE not in dims:
            raise InputError(f"{origin} must give {name} the dimension {QUANTILE!r} too.")
        others = [dim for dim in dims if form.is_normal or dim != QUANTILE]
        variables[name] = replace(given[name], dims=(*others, MEMBER))

    def stack(block: Block) -> Block:
        changed = {name: block[name] for name in variables}
        for name in expected.probabilistic:
            dims = given[name].dims
            if form.is_normal:
                order = [given[name + STD].dims.index(dim) for dim in dims]
                values = np.stack([block[name], block[name + STD].transpose(order)])
            else:
                values = np.moveaxis(block[name], dims.index(QUANTILE), 0)
            changed[name] = np.moveaxis(form.arranged(values, f"{origin}: {name}"), 0, -1)
        return changed

    sizes = {**predictions.sizes, MEMBER: form.size}
    return replace(predictions.mapped(stack), variables=variables, sizes=sizes)
