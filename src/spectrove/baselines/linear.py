"""What `ridge` and `pls` share: linear maps from a record's inputs, tuned on held-out records."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import ClassVar

import numpy as np

from spectrove import shipped
from spectrove.array_types import Floats, Mask
from spectrove.baselines import calibration
from spectrove.baselines.interface import (
    Baseline,
    FunctionModel,
    SplitView,
    Training,
    UnsuitedError,
)
from spectrove.baselines.matrices import MAX_COLUMNS, array_inputs, features, matrices, moments_of
from spectrove.contracts.contract import BenchmarkContract
from spectrove.datasets.schema import RECORD
from spectrove.scoring.predictions.datatypes import Block

Candidate = tuple[Floats, ...]
"""Matrices whose product maps centred features to centred targets."""
_MAX_WEIGHTS = 25_000_000


class Products:
    """The sums of products of features and targets, in memory that does not grow with records."""

    def __init__(self, blocks: Iterable[Floats], targets: int) -> None:
        count, mean, self._scatter, self.cross, squares = moments_of(blocks, targets)
        self._describe(mean, np.r_[self._scatter.diagonal(), squares] / count)

    def _describe(self, mean: Floats, variances: Floats) -> None:
        is_constant = variances <= (1e-13 * mean) ** 2
        self.means = np.split(mean, [len(self.cross)])
        self.variances = np.split(np.where(is_constant, 1.0, variances), [len(self.cross)])

    def times(self, vector: Floats) -> Floats:
        """The features' scatter matrix times a vector."""
        from scipy.linalg.blas import dsymv

        return np.asarray(dsymv(1.0, self._scatter, vector))

    def ridge(self, alpha: float) -> Floats:
        """The weights of least squares, with a penalty on those of the standardised features."""
        from scipy.linalg import cho_factor, cho_solve

        # Standardising a feature is the same as scaling its penalty by its variance.
        system = self._scatter.copy(order="F")
        system[np.diag_indices_from(system)] += alpha * self.variances[0]
        factor = cho_factor(system, overwrite_a=True, check_finite=False)
        return np.asarray(cho_solve(factor, self.cross, check_finite=False))


class _WideProducts(Products):
    """For fewer records than features, where the records take less room than a scatter matrix."""

    def __init__(self, blocks: Iterable[Floats], targets: int) -> None:
        rows = np.concatenate(list(blocks))
        rows -= (mean := rows.mean(0))
        self._x, self._y = np.split(rows, [-targets], axis=1)
        self.cross = self._x.T @ self._y
        self._describe(mean, np.einsum("ij,ij->j", rows, rows) / len(rows))

    def times(self, vector: Floats) -> Floats:
        return np.asarray(self._x @ vector @ self._x)

    @cached_property
    def _gram(self) -> Floats:
        standardised: Floats = self._x / np.sqrt(self.variances[0])
        return standardised @ standardised.T

    def ridge(self, alpha: float) -> Floats:
        duals = np.linalg.solve(self._gram + alpha * np.eye(len(self._x)), self._y)
        return np.asarray(self._x.T @ duals / self.variances[0][:, None])


class LinearMethod(Baseline, frozen=True, kw_only=True):
    """A method that offers candidate maps, of which each target takes the best on held-out records.

    The features are the inputs that hold an array for each record, such as a spectrum. If there
    are none, they are the inputs with one number a record. A class label is fitted as a column of
    zeros and ones for each class, and the class with the largest output is predicted.
    """

    error_power: ClassVar[int]
    """Candidates are ranked by the sum of this power of their absolute errors."""

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        has_labels = contract.task != "detection"  # Its outputs are scores.
        is_all_scored = contract.predicted == contract.targets
        has_inputs = any(field.dims[0] == RECORD for field in contract.features.values())
        return contract.by_record and has_labels and is_all_scored and has_inputs

    @classmethod
    def runs_unasked(cls, contract: BenchmarkContract) -> bool:
        # The other shipped benchmarks have far better baselines of their own.
        has_spectra = all(array_inputs(carrier.variables) for carrier in contract.inputs)
        is_shipped = contract.name in shipped.contract_files()
        return not is_shipped or (has_spectra and predicts_numbers(contract))

    def candidates(self, products: Products, training: Training) -> list[Candidate]:
        """The maps to choose from, as many for any part of the training split."""
        raise NotImplementedError

    def fit(self, training: Training) -> FunctionModel:
        train, columns = training.train, _Columns(training)
        kind = _WideProducts if 1 < len(train) < columns.width else Products

        def fitted(rows: Mask | None) -> tuple[list[Candidate], list[Floats]]:
            products = kind(columns.labelled(train, rows), columns.outputs)
            return self.candidates(products, training), products.means

        def held_out(least: int) -> Iterator[tuple[list[Candidate], Floats, Floats, Floats]]:
            """Candidates, the centred features of records new to them, their offset, the truth."""
            for split, rows in calibration.held_out(training, least):
                maps, (x_mean, y_mean) = (candidates, means) if rows is None else fitted(~rows)
                for block in columns.labelled(split, rows):
                    yield (
                        maps,
                        block[:, : columns.width] - x_mean,
                        y_mean,
                        block[:, columns.width :],
                    )

        candidates, means = fitted(None)
        errors = np.zeros((len(candidates), columns.outputs))
        for maps, x, offset, y in held_out(0) if len(errors) > 1 else ():
            misses = (np.linalg.multi_dot([x, *factors]) + offset - y for factors in maps)
            errors += [(abs(miss) ** self.error_power).sum(0) for miss in misses]
        best = [(errors[:, span].sum(1).argmin(), span) for span in columns.spans.values()]

        def outputs(maps: list[Candidate], x: Floats, offset: Floats) -> Block:
            made = [np.linalg.multi_dot([x, *maps[k][:-1], maps[k][-1][:, at]]) for k, at in best]
            block = columns.block(np.hstack(made) + offset)
            if training.contract.variant == "probabilistic":  # How unusual it is, and how noisy.
                block[calibration.CLUES] = np.column_stack([abs(x).mean(1), abs(np.diff(x)).sum(1)])
            return block

        def predict(split: SplitView) -> Iterator[Block]:
            for x in matrices(split, columns.features):
                yield outputs(candidates, x - means[0], means[1])

        unseen = held_out(calibration.LEAST_RECORDS)
        trials = ((outputs(maps, x, offset), columns.block(y)) for maps, x, offset, y in unseen)
        return calibration.with_intervals(FunctionModel(predict), training, trials)


def predicts_numbers(contract: BenchmarkContract) -> bool:
    """Whether each target is one number a record."""
    fields = contract.targets.values()
    return contract.by_record and all(not field.dims[1:] and not field.classes for field in fields)


class _Columns:
    """Where a contract's features and targets lie in a row of numbers."""

    def __init__(self, training: Training) -> None:
        train, targets = training.train, training.contract.targets
        self.features = features(training, array_inputs(training.contract.features))
        self._classes = {name: field.classes for name, field in targets.items() if field.classes}
        self._shapes = {name: train[name].shape[1:] for name in targets}
        self.width = sum(math.prod(train[name].shape[1:]) for name in self.features)
        self.spans, self.outputs = {}, 0
        for name, shape in self._shapes.items():
            size = len(targets[name].classes) or math.prod(shape)
            self.spans[name] = slice(self.outputs, self.outputs + size)
            self.outputs += size
        held = min(len(train), self.width) * (self.width + self.outputs)
        if held > MAX_COLUMNS**2 + _MAX_WEIGHTS or self.width * self.outputs > _MAX_WEIGHTS:
            raise UnsuitedError(
                f"{len(train):,} records of {self.width:,} inputs and {self.outputs:,} outputs are "
                f"too many. This baseline takes {_MAX_WEIGHTS:,} inputs × outputs, and "
                f"{MAX_COLUMNS:,} inputs, or more if there are few records. Use shorter records."
            )

    def labelled(self, split: SplitView, rows: Mask | None) -> Iterator[Floats]:
        return matrices(split, [*self.features, *self.spans], rows, self._classes)

    def block(self, outputs: Floats) -> dict[str, Floats]:
        """The targets' values, from their columns."""
        return {
            name: np.array(self._classes[name])[outputs[:, span].argmax(1)]
            if name in self._classes
            else outputs[:, span].reshape(-1, *self._shapes[name])
            for name, span in self.spans.items()
        }
