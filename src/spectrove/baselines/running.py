"""Fitting a baseline under a contract, then scoring or writing its predictions."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias, cast

from spectrove import plugins
from spectrove.baselines.interface import Baseline, Model, SplitView, Training
from spectrove.baselines.selection import baseline_for
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.lookup import find_contract
from spectrove.contracts.terms import MEMBER
from spectrove.datasets.context import Context
from spectrove.errors import InputError, wrong_type
from spectrove.io.addresses import Location
from spectrove.metrics.forms import Form
from spectrove.scoring import examples
from spectrove.scoring.predictions.arrays import from_blocks
from spectrove.scoring.predictions.datatypes import Block, Expected, Predictions, rows_per_block
from spectrove.scoring.predictions.writing import write_predictions
from spectrove.scoring.report import BaselineScores, Report
from spectrove.scoring.scorer import ModelEntry, evaluate

if TYPE_CHECKING:
    import xarray as xr

Predicted: TypeAlias = "Predictions | xr.Dataset"


def fit(baseline: str | Baseline, contract: BenchmarkContract, context: Context) -> "Fitted":
    """Fit a baseline. Where the rules ask for another contract's model, it is fitted there."""
    method, other = baseline_for(baseline, contract), contract.submission.same_model_as
    name = baseline if isinstance(baseline, str) else plugins.add("baselines", type(baseline))
    source, started = find_contract(other, context) if other else contract, time.perf_counter()
    model = method.fit(Training(source if source.train == contract.train else contract, context))
    if not hasattr(model, "predict"):
        raise wrong_type(f"What {name} fits", model, "a model with a method predict(self, split)")
    return Fitted(name, contract, context, model, round(time.perf_counter() - started, 6))


def with_runtime(made: Predicted, seconds: float) -> Predicted:
    """Predictions that say how long they took."""
    if isinstance(made, Predictions):
        return replace(made, runtime=round(seconds, 6))
    return made.assign_attrs(runtime=round(seconds, 6))


@dataclass(frozen=True)
class Fitted:
    """A fitted model, with the contract under which it predicts."""

    name: str
    contract: BenchmarkContract
    context: Context
    model: Model
    fit_s: float | None = None

    def predict(self, split: str = "test") -> Predicted:
        """A split's predictions, as the scorer takes them. Records wait on disk, not in memory."""
        started = time.perf_counter()
        output, origin = self.model.predict(self.view(split)), f"The output of {self.name}"
        if hasattr(output, "data_vars"):  # An xarray Dataset, told without importing xarray.
            return with_runtime(cast("xr.Dataset", output), time.perf_counter() - started)
        if not self.contract.by_record:
            raise wrong_type(origin, output, "fields as an xarray Dataset with coordinates")
        blocks = output if isinstance(output, Iterator | list | tuple) else [output]
        made = from_blocks(blocks, self.expected(split), origin)
        return with_runtime(made, time.perf_counter() - started)

    def score(self, split: str = "test", marks: BaselineScores | None = None) -> Report:
        """With the held-out tracks, and the score on the contract that a degradation names.

        `marks` are the scores to give skill against; by default those in the contract.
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
        report = evaluate(contract, entry, split, self.context, baseline_scores=marks).report
        return report.replace(fit_s=self.fit_s, predict_s=report.runtime_s)

    def write(self, url: Location, split: str = "test", *, replace: bool = False) -> None:
        """Write a split's predictions, in the format that the address's extension names."""
        made, expected = self.predict(split), self.expected(split)
        if isinstance(made, Predictions):
            expected, runtime = expected.in_form(made.form(expected)), made.runtime
        else:
            expected, runtime = expected.in_form(Form(made.sizes.get(MEMBER, 0))), None
        step = rows_per_block(expected.row_bytes)

        def block(start: int) -> Block:
            part = {expected.dim: slice(start, start + step)}
            if isinstance(made, Predictions):
                return made.read(part)
            wanted = expected.variables
            return {name: made[name][part].transpose(*wanted[name].dims).values for name in wanted}

        blocks = map(block, range(0, expected.rows, step))
        write_predictions(url, expected, blocks, runtime=runtime, replace=replace)

    def view(self, split: str) -> SplitView:
        """A split without its labels, if its records have the size of those in training."""
        view = SplitView(self.contract, split, self.context)
        if self.contract.by_record and self.contract.train:
            _check_same_shapes(SplitView(self.contract, "train", self.context), view)
        return view

    def expected(self, split: str) -> Expected:
        """The predictions that are due for a split."""
        dataset = self.context.dataset(self.contract.part(split).dataset)
        return examples.expected(self.contract, dataset)


def _check_same_shapes(train: SplitView, other: SplitView) -> None:
    for name in other.variables:
        if name in train and train[name].shape[1:] != other[name].shape[1:]:
            raise InputError(
                f"A record's {name} has the shape {train[name].shape[1:]} in "
                f"{train.description.name}, and {other[name].shape[1:]} in "
                f"{other.description.name}. Build both with records of the same size."
            )
