"""Fitting a baseline under a contract, then scoring or writing its predictions."""

import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from spectrove import plugins
from spectrove.baselines import registry
from spectrove.baselines.interface import Baseline, Model, SplitView, Training
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.lookup import find_contract
from spectrove.contracts.terms import MEMBER
from spectrove.datasets.context import Context
from spectrove.errors import InputError
from spectrove.io.roots import Location
from spectrove.scoring import examples
from spectrove.scoring.predictions.interface import Block, Expected, Predictions, rows_per_block
from spectrove.scoring.predictions.writing import write_predictions
from spectrove.scoring.report import Report
from spectrove.scoring.scorer import evaluate

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Fitted:
    name: str
    contract: BenchmarkContract
    context: Context
    model: Model

    @contextmanager
    def predictions(self, split: str = "test") -> Iterator["Predictions | xr.Dataset"]:
        """A split's predictions, as the scorer takes them. Records wait on disk, not in memory."""
        started = time.perf_counter()
        view = SplitView(self.contract, split, self.context)
        if self.contract.by_record and self.contract.train:
            _check_alike(SplitView(self.contract, "train", self.context), view)
        output = self.model.predict(view)
        if isinstance(output, Mapping):
            yield cast("xr.Dataset", output)
            return
        with tempfile.TemporaryDirectory(prefix="spectrove-") as folder:
            yield _spooled(output, self._expected(split), Path(folder), started)

    def score(self, split: str = "test") -> Report:
        """With the held-out tracks, and the score on the contract that a degradation names."""
        against = None
        if other := next((each.against for each in self.contract.metrics if each.against), None):
            there = Fitted(self.name, find_contract(other, self.context), self.context, self.model)
            against = there._scored(split, None)
        return self._scored(split, against)

    def _scored(self, split: str, against: Report | None) -> Report:
        with ExitStack() as stack:
            names = [split, *(self.contract.held_out if split == "test" else ())]
            made = {name: stack.enter_context(self.predictions(name)) for name in names}
            main = made.pop(split)
            evaluation = evaluate(
                self.contract, main, split, self.context, tracks=made, against=against
            )
        return evaluation.report.replace(model=self.name)

    def write(self, url: Location, split: str = "test", *, replace: bool = False) -> None:
        """Write a split's predictions, in the format that the address's extension names."""
        with self.predictions(split) as made:
            expected = self._expected(split, made.sizes.get(MEMBER))
            step = rows_per_block(expected.row_bytes)

            def block(start: int) -> Block:
                part = {expected.dim: slice(start, start + step)}
                if isinstance(made, Predictions):
                    return made.read(part)
                quantities = expected.variables.items()
                return {name: made[name][part].transpose(*q.dims).values for name, q in quantities}

            runtime = made.runtime if isinstance(made, Predictions) else None
            blocks = map(block, range(0, expected.rows, step))
            write_predictions(url, expected, blocks, runtime=runtime, replace=replace)

    def _expected(self, split: str, members: int | None = None) -> Expected:
        dataset = self.context.dataset(self.contract.part(split).dataset)
        return examples.expected(self.contract, dataset, members)


def fit(name: str | Baseline, contract: BenchmarkContract, context: Context) -> Fitted:
    """Fit a baseline. Where the rules ask for another contract's model, it is fitted there."""
    method, other = registry.method(name, contract), contract.submission.same_model_as
    source = find_contract(other, context) if other else contract
    training = Training(source if source.train == contract.train else contract, context)
    label = name if isinstance(name, str) else plugins.add("baselines", type(name))
    return Fitted(label, contract, context, method.fit(training))


def _check_alike(train: SplitView, other: SplitView) -> None:
    for name in (name for name in other.variables if name in train):
        known, given = (each[name].shape[1:] for each in (train, other))
        if known != given:
            raise InputError(
                f"A record's {name} has the shape {known} in {train.description.name}, and {given} "
                f"in {other.description.name}. Build both with the same n_points."
            )


def _spooled(
    blocks: Iterable[Block], expected: Expected, folder: Path, started: float
) -> Predictions:
    rows = {}
    for block in blocks:
        for name, values in block.items():
            rows[name] = np.dtype((values.dtype, values.shape[1:]))
            with (folder / name).open("ab") as file:
                file.write(np.ascontiguousarray(values).data)

    def read(part: Mapping[str, slice]) -> Block:
        start, stop, _ = part.get(expected.dim, slice(None)).indices(expected.rows)
        return {
            name: np.fromfile(folder / name, row, stop - start, offset=start * row.itemsize)
            for name, row in rows.items()
        }

    return Predictions(
        origin="The baseline's output",
        variables=expected.variables,
        sizes=expected.sizes,
        read=read,
        block_rows=rows_per_block(expected.row_bytes),
        runtime=round(time.perf_counter() - started, 3),
    )
