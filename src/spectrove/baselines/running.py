"""Fitting a baseline under a contract, then scoring or writing its predictions."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np

from spectrove import plugins
from spectrove.baselines.interface import Baseline, Model, SplitView, Training
from spectrove.baselines.selection import baseline_for
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.lookup import find_contract
from spectrove.contracts.terms import MEMBER
from spectrove.datasets.context import Context
from spectrove.errors import InputError, wrong_type
from spectrove.io.addresses import Location
from spectrove.io.spool import spool_blocks
from spectrove.scoring import examples
from spectrove.scoring.predictions.datatypes import (
    Block,
    Expected,
    Predictions,
    as_floats,
    rows_per_block,
)
from spectrove.scoring.predictions.writing import write_predictions
from spectrove.scoring.report import BaselineScores, Report
from spectrove.scoring.scorer import ModelEntry, evaluate

if TYPE_CHECKING:
    import xarray as xr


def fit(baseline: str | Baseline, contract: BenchmarkContract, context: Context) -> "Fitted":
    """Fit a baseline. Where the rules ask for another contract's model, it is fitted there."""
    method, other = baseline_for(baseline, contract), contract.submission.same_model_as
    name = baseline if isinstance(baseline, str) else plugins.add("baselines", type(baseline))
    source = find_contract(other, context) if other else contract
    model = method.fit(Training(source if source.train == contract.train else contract, context))
    if not hasattr(model, "predict"):
        raise wrong_type(f"What {name} fits", model, "a model with a method predict(self, split)")
    return Fitted(name, contract, context, model)


@dataclass(frozen=True)
class Fitted:
    """A baseline's model, with the contract under which it predicts."""

    name: str
    contract: BenchmarkContract
    context: Context
    model: Model

    def predict(self, split: str = "test") -> "Predictions | xr.Dataset":
        """A split's predictions, as the scorer takes them. Records wait on disk, not in memory."""
        started = time.perf_counter()
        view = SplitView(self.contract, split, self.context)
        if self.contract.by_record and self.contract.train:
            _check_same_shapes(SplitView(self.contract, "train", self.context), view)
        output = self.model.predict(view)
        origin = f"The output of {self.name}"
        if hasattr(output, "data_vars"):  # An xarray Dataset, told without importing xarray.
            return cast("xr.Dataset", output)
        if not self.contract.by_record:
            raise wrong_type(origin, output, "fields as an xarray Dataset with coordinates")
        expected = self._expected(split)
        blocks = output if isinstance(output, Iterator | list | tuple) else [output]
        spools = spool_blocks(_checked(blocks, expected, origin))

        def read(part: Mapping[str, slice]) -> Block:
            return {name: spools[name][part.get(expected.dim, slice(None))] for name in spools}

        step, runtime = rows_per_block(expected.row_bytes), round(time.perf_counter() - started, 3)
        return Predictions(origin, expected.variables, expected.sizes, read, step, runtime=runtime)

    def score(self, split: str = "test", marks: BaselineScores | None = None) -> Report:
        """With the held-out tracks, and the score on the contract that a degradation names.

        `marks` are the scores to give skill against, where the contract itself leaves them out.
        """
        against = None
        if other := next((spec.against for spec in self.contract.metrics if spec.against), None):
            against = replace(self, contract=find_contract(other, self.context))._report(split)
        return self._report(split, against, marks)

    def _report(
        self, split: str, against: Report | None = None, marks: BaselineScores | None = None
    ) -> Report:
        contract, main = self.contract, self.predict(split)
        tracks = {name: self.predict(name) for name in contract.held_out if split == "test"}
        entry = ModelEntry(main, tracks, against, self.name)
        return evaluate(contract, entry, split, self.context, baseline_scores=marks).report

    def write(self, url: Location, split: str = "test", *, replace: bool = False) -> None:
        """Write a split's predictions, in the format that the address's extension names."""
        made = self.predict(split)
        expected = self._expected(split, made.sizes.get(MEMBER))
        step = rows_per_block(expected.row_bytes)

        def block(start: int) -> Block:
            part = {expected.dim: slice(start, start + step)}
            if isinstance(made, Predictions):
                return made.read(part)
            wanted = expected.variables
            return {name: made[name][part].transpose(*wanted[name].dims).values for name in wanted}

        runtime = made.runtime if isinstance(made, Predictions) else None
        blocks = map(block, range(0, expected.rows, step))
        write_predictions(url, expected, blocks, runtime=runtime, replace=replace)

    def _expected(self, split: str, members: int | None = None) -> Expected:
        dataset = self.context.dataset(self.contract.part(split).dataset)
        return examples.expected(self.contract, dataset, members)


def _check_same_shapes(train: SplitView, other: SplitView) -> None:
    for name in other.variables:
        if name in train and train[name].shape[1:] != other[name].shape[1:]:
            raise InputError(
                f"A record's {name} has the shape {train[name].shape[1:]} in "
                f"{train.description.name}, and {other[name].shape[1:]} in "
                f"{other.description.name}. Build both with records of the same size."
            )


def _checked(blocks: Iterable[object], expected: Expected, origin: str) -> Iterator[Block]:
    """A model's blocks as floats, refused unless together they are what the contract asks for."""
    remedy, records = f"Return {expected}.", 0
    for block in blocks:
        if not isinstance(block, Mapping):
            raise wrong_type(origin, block, f"a dict of arrays: {expected}")
        if block.keys() != expected.variables.keys():
            raise InputError(f"{origin} has the variables {list(block)}. {remedy}")
        arrays = {name: np.asarray(values) for name, values in block.items()}
        rows = next(iter(arrays.values())).shape[:1]
        for name, values in arrays.items():
            if values.dtype.kind not in "biuf":
                raise InputError(f"{origin} has {name} of the type {values.dtype}. Return numbers.")
            if not rows or values.shape != rows + expected.shape(name)[1:]:
                raise InputError(f"{origin} has {name} of the shape {values.shape}. {remedy}")
        records += rows[0]
        if records > expected.rows:
            raise InputError(f"{origin} has more than {expected.rows:,} records. {remedy}")
        yield {name: as_floats(values) for name, values in arrays.items()}
    if records < expected.rows:
        raise InputError(f"{origin} has only {records:,} records. {remedy}")
