"""What a baseline is: settings that fit a model, which then predicts a split."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from numpy.typing import NDArray

from spectrove.contracts.contract import BenchmarkContract
from spectrove.datasets.array import Array
from spectrove.datasets.context import Context
from spectrove.documents import Document
from spectrove.errors import InputError
from spectrove.scoring.examples import allowed
from spectrove.scoring.predictions.interface import Block, rows_per_block

if TYPE_CHECKING:
    import xarray as xr

Output: TypeAlias = "Iterable[Block] | xr.Dataset"
"""Runs of records in the split's order, by predicted variable; or fields with coordinates."""


class UnsuitedError(InputError):
    """Raised by `fit` where the data, and not the contract alone, rules a baseline out."""


class SplitView:
    """One split of a contract, showing only what the rules let a model read."""

    def __init__(
        self, contract: BenchmarkContract, split: str, context: Context, *, labelled: bool = False
    ) -> None:
        holders = allowed(contract, split, context)
        self.description = next(iter(holders.values())).description
        self._arrays = {
            name: holder[name]
            for name, holder in holders.items()
            if labelled or holder[name].variable.kind != "label"
        }
        self.variables = list(self._arrays)

    def __len__(self) -> int:
        return self.description.records

    def __contains__(self, variable: str) -> bool:
        return variable in self.variables

    def __getitem__(self, variable: str) -> Array:
        if variable not in self:
            raise UnsuitedError(f"The contract gives no {variable!r} in {self.description.name}.")
        return self._arrays[variable]

    def blocks(self, *variables: str, stop: int | None = None) -> Iterator[dict[str, NDArray[Any]]]:
        """Runs of a few megabytes along the variables' first dimension, up to row `stop`."""
        arrays = {name: self[name] for name in variables}
        row_bytes = {name: self.description.row_bytes(name) for name in variables}
        widest = arrays[max(row_bytes, key=row_bytes.__getitem__)]
        step = rows_per_block(sum(row_bytes.values()), widest.chunk_rows)
        stop = len(widest) if stop is None else min(stop, len(widest))
        for start in range(0, stop, step):
            yield {name: each.read(start, min(start + step, stop)) for name, each in arrays.items()}

    def dataset(self) -> "xr.Dataset":
        """All that it shows, lazily, with times decoded."""
        from spectrove.datasets.lazy import lazy_dataset

        return lazy_dataset(self.description, self._arrays)


@dataclass(frozen=True)
class Training:
    """What a baseline may learn from."""

    contract: BenchmarkContract
    context: Context

    @property
    def train(self) -> SplitView:
        if self.contract.train is None:
            raise UnsuitedError(f"{self.contract.name} has no training split to learn from.")
        return self._labelled("train")

    @property
    def val(self) -> SplitView | None:
        """The split to tune on, if the contract has one."""
        return self._labelled("val") if self.contract.val else None

    def _labelled(self, split: str) -> SplitView:
        return SplitView(self.contract, split, self.context, labelled=True)


class Model(Protocol):
    def predict(self, split: SplitView) -> Output:
        """Predictions for a split, whose labels are hidden. Yield blocks to keep memory flat."""


class Baseline(Document, frozen=True, kw_only=True):
    """A baseline. Its fields are the settings that a contract may give it."""

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        """Whether the contract has the inputs that it needs and the outputs that it gives."""
        raise NotImplementedError

    def fit(self, training: Training) -> Model:
        raise NotImplementedError
