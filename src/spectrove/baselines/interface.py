"""The base class of baselines, and the data that a baseline is given."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

from spectrove.contracts.contract import BenchmarkContract
from spectrove.datasets.array import Array
from spectrove.datasets.context import Context
from spectrove.documents import Document
from spectrove.errors import InputError, suggest
from spectrove.scoring.examples import allowed
from spectrove.scoring.predictions.datatypes import Block, rows_per_block

if TYPE_CHECKING:
    import xarray as xr


class UnsuitedError(InputError):
    """A baseline does not suit a contract or its data. `run` goes on without an optional one."""


class SplitView:
    """One split of a contract, showing only what the rules let a model read.

    `split["name"].read()` gives a variable as a NumPy array, and `len(split)` counts the records.
    """

    def __init__(
        self, contract: BenchmarkContract, split: str, context: Context, *, labelled: bool = False
    ) -> None:
        datasets = allowed(contract, split, context)
        self.description = next(iter(datasets.values())).description
        self._arrays = {
            name: dataset[name]
            for name, dataset in datasets.items()
            if labelled or dataset[name].variable.kind != "label"
        }
        self.variables = list(self._arrays)

    def __len__(self) -> int:
        return self.description.records

    def __contains__(self, variable: str) -> bool:
        return variable in self.variables

    def __getitem__(self, variable: str) -> Array:
        if variable not in self:
            raise UnsuitedError(
                f"The contract gives no {variable!r} in {self.description.name}. "
                f"{suggest(variable, self.variables)}"
            )
        return self._arrays[variable]

    def blocks(self, *variables: str, stop: int | None = None) -> Iterator[Block]:
        """The variables as dicts of NumPy arrays, a few megabytes at a time, up to row `stop`."""
        arrays = {name: self[name] for name in variables}
        widest = max(arrays.values(), key=lambda array: array.row_bytes)
        step = rows_per_block(sum(array.row_bytes for array in arrays.values()), widest.chunk_rows)
        stop = len(widest) if stop is None else min(stop, len(widest))
        for start in range(0, stop, step):
            end = min(start + step, stop)
            yield {name: array.read(start, end) for name, array in arrays.items()}

    def dataset(self) -> "xr.Dataset":
        """All the variables as a lazy xarray Dataset, with times decoded."""
        from spectrove.datasets.lazy import lazy_dataset

        return lazy_dataset(self.description, self._arrays)


@dataclass(frozen=True)
class Training:
    """What a baseline may learn from: a contract's `train` and `val` splits, with their labels."""

    contract: BenchmarkContract
    context: Context

    @property
    def train(self) -> SplitView:
        if self.contract.train is None:
            raise UnsuitedError(f"{self.contract.name} has no training split to learn from.")
        return SplitView(self.contract, "train", self.context, labelled=True)

    @property
    def val(self) -> SplitView | None:
        """The split to tune on, if the contract has one."""
        if self.contract.val is None:
            return None
        return SplitView(self.contract, "val", self.context, labelled=True)


class Model(Protocol):
    """A fitted baseline."""

    def predict(self, split: SplitView) -> "Block | Iterable[Block] | xr.Dataset":
        """Predict a split, whose labels are hidden.

        Returns:
            For records, a dict with an array for each of the contract's outputs, in the split's
            order. To keep memory flat, yield such dicts for consecutive blocks of records. For
            fields, an xarray Dataset with coordinates.
        """


class FunctionModel(NamedTuple):
    """A model made from a function, which yields the predictions for a split's blocks."""

    predict: Callable[[SplitView], Iterable[Block]]


class Baseline(Document, frozen=True, kw_only=True):
    """A reference method, against which other models are compared.

    A subclass lists its settings as typed fields, and writes `fit`. That reads the training split
    and returns a model: any object with a `predict(split)` method. `suits` is optional.

    >>> import numpy as np, spectrove
    >>> class Calibration:  # The fitted model. The split that it is given has no labels.
    ...     def __init__(self, curve):
    ...         self.curve = curve
    ...     def predict(self, split):
    ...         return {"concentration_ppm": self.curve(split["ratio"].read())}
    >>> class RatioCurve(spectrove.Baseline):
    ...     degree: int = 1
    ...     @classmethod
    ...     def suits(cls, contract):
    ...         return "ratio" in contract.features and "concentration_ppm" in contract.targets
    ...     def fit(self, training):
    ...         ratio = training.train["ratio"].read()
    ...         ppm = training.train["concentration_ppm"].read()
    ...         return Calibration(np.polynomial.Polynomial.fit(ratio, ppm, self.degree))
    >>> reports = spectrove.Benchmark("ch4-ndir-v1").run(RatioCurve(degree=2))
    >>> round(reports["ratio-curve"].scores["mae_ppm"])
    162

    Declare the class under the entry-point group `spectrove.baselines`, and a contract can name
    it: `baselines: [{name: ratio-curve, settings: {degree: 2}}]`.
    """

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        """Whether the contract has the inputs that this baseline needs, and the outputs it gives.

        An installed baseline that overrides this is run on every contract that it suits. One that
        doesn't is taken to suit any contract, but is run only where it is asked for.
        """
        return True

    @classmethod
    def runs_unasked(cls, contract: BenchmarkContract) -> bool:
        """Whether `run` tries it on a contract that it suits, but that does not name it."""
        return True

    def fit(self, training: Training) -> Model:
        """Learn from the labelled splits, and return the model.

        Args:
            training: Holds `train`, `val` (or `None`) and the `contract`.

        Raises:
            UnsuitedError: If the data rules the method out. Say why in the message.
        """
        raise InputError(f"{type(self).__name__} needs a method fit(self, training).")
