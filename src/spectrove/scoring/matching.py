"""Matching predictions to their truth: the interface, and what records and fields share."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np
from blake3 import blake3
from numpy.typing import NDArray

from spectrove.array_types import Floats, Integers, Mask
from spectrove.contracts import groups, pins
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.metric_uses import metric_uses, turns
from spectrove.contracts.terms import FORMS
from spectrove.datasets.array import Array
from spectrove.datasets.context import Context
from spectrove.errors import InputError, MissingError
from spectrove.metrics.bootstrap import RowSums
from spectrove.metrics.metric import NamedArrays
from spectrove.progress import progress
from spectrove.scoring import examples
from spectrove.scoring.alignment import in_expected_units
from spectrove.scoring.predictions.datatypes import Predictions
from spectrove.scoring.predictions.reader import PredictionsLike, open_predictions

T = TypeVar("T")
R = TypeVar("R")
Submitted: TypeAlias = "PredictionsLike | Predictions"
MetricSums = dict[tuple[str, str], RowSums]
"""By a metric's key and a variable."""

TILE_VALUES = 1 << 17
"""How many values are computed on at a time, so that the temporaries stay in the CPU's cache."""
MAX_BLOCK_BYTES = 64 << 20

# Each thread holds a block of predictions, so more would cost memory and save little time.
_MAX_THREADS = 4
_KEPT_BYTES = 24 << 20


class TrackSums(NamedTuple):
    """A track's statistics, with a row for each record, or each block, lead and group of fields."""

    sums: MetricSums
    units: Integers
    """The record, series or block of each row, which the bootstrap keeps whole."""
    counts: NDArray[np.integer[Any]]
    """How many records or values each row stands for."""
    groupings: Mapping[str, groups.Grouping]
    left_out: int = 0
    independence: float | None = None
    """Where the units are held-out places, the share of a score's variance that they show."""
    constants: NamedArrays = {}
    """The stored variables that have no rows, such as wavelengths."""


Sums = tuple[dict[str, TrackSums], Iterable[bytes]]
"""The sums of each track that has values, and the hash of each part of the predictions."""


class Matcher(ABC):
    """One pass over a split's predictions, which checks them, hashes them and sums their errors.

    Records are matched to their truth by id, and fields by time and place. Nothing else differs.
    Without the truth, predictions are only checked and hashed.
    """

    count_key: ClassVar[str]
    """The key under which a report counts the scored records or values."""
    listed_tracks: ClassVar[tuple[str, ...]] = ()
    """The tracks that a report lists even if the contract has no reference for them."""

    def __init__(
        self, contract: BenchmarkContract, split: str, context: Context, *, with_truth: bool
    ) -> None:
        self.contract, self.split, self.context = contract, split, context
        self.uses, self.turns = metric_uses(contract, split), turns(contract)
        self.offsets: dict[str, float] = {}
        """Each variable's `Pair.offset`."""
        part = contract.part(split)
        pins.open_inputs(contract, split, context)
        self.dataset = context.dataset(part.dataset)
        pins.check_fit(contract, split, self.dataset.description)
        self.expected = examples.expected(contract, self.dataset, with_ids=False)
        tracks = [contract.main_track(split), *(() if contract.by_record else part.references)]
        self.references = {
            track: pins.open_truth(contract, split, context, track)
            for track in (tracks if with_truth else ())
        }
        for reference in self.references.values():
            groups.check_weights(contract, reference)

    def match(self, source: Submitted, *, keep_nan_bits: bool = False) -> Self:
        """Read predictions. This sets `tracks`, `hash`, `runtime` and `notes`, and returns self."""
        self._keeps_nan_bits = keep_nan_bits
        urls = [source] if isinstance(source, str | os.PathLike) else []
        options = self.context.options_for(*urls)
        with open_predictions(source, self.expected, options) as opened:
            predictions, self.notes = in_expected_units(opened, self.expected, self._open_labels)
            self.form = form = predictions.form(self.expected)
            self._check_form(predictions.origin)
            if form.size and not form.is_ensemble:
                from spectrove.scoring.predictions.distributions import stacked

                predictions = stacked(predictions, self.expected, form)
            self.tracks, hashes = self.sums(predictions, form.size)
        if form.size and not form.is_ensemble:  # As members, the same numbers are another entry.
            hashes = [*hashes, b"levels", np.sort(form.levels).astype("<f8").tobytes()]
        self.hash, self.runtime = blake3(b"".join(hashes)).hexdigest(), predictions.runtime
        return self

    @abstractmethod
    def sums(self, predictions: Predictions, members: int) -> Sums:
        """Check, hash and sum predictions that are in the contract's units."""

    def caveats(self) -> Iterable[str]:
        """What a reader of the scores must know about the contract."""
        return ()

    def _check_form(self, origin: str) -> None:
        """Refuse predictions of the other variant, or of a form that a metric can't score."""
        contract, form = self.contract, self.form
        if contract.variant == "deterministic" and form.size:
            raise InputError(
                f"{origin} is {form}, and {contract.name} is deterministic. Give one prediction, "
                "such as the mean."
            )
        if contract.variant == "probabilistic" and form.size < 2:
            raise InputError(
                f"{origin} is a single prediction, and {contract.name} is probabilistic. Give "
                f"{FORMS.format(y=min(contract.targets))}."
            )
        if form.size and not form.is_ensemble and any(self.turns.values()):
            raise InputError(f"{origin} is {form}, which can't describe a direction. Give members.")
        for use in self.uses:
            use.metric.check_form(form, origin, use.key)

    def _open_labels(self, variable: str) -> Array | None:
        """The split's labels, else the training labels. Never gated ones: an error could leak."""
        splits = [split for split in (self.split, "train") if split in self.contract.parts]
        for name in self.contract.datasets(*splits):
            with suppress(MissingError):
                dataset = self.context.dataset(name)
                if variable in dataset and dataset.description.truth_access != "gated":
                    return dataset[variable]
        return None

    def hash_of(self, values: Floats) -> bytes:
        """A hash that is the same for equal numbers in float32 or float64, and for any NaN.

        CPUs disagree on the sign of a NaN. Some stored reports hold a hash that keeps its bits.
        """
        if not self._keeps_nan_bits and values.size and np.isnan(values.min()):
            values = np.where(np.isnan(values), values.dtype.type("nan"), values)
        if values.dtype == np.float64 and all(
            np.array_equal(part, part.astype(np.float32), equal_nan=True)
            for part in (values.flat[:64], values)
        ):
            values = values.astype(np.float32)
        return blake3(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data).digest()

    def row_sums(
        self,
        predicted: NamedArrays,
        stored: NamedArrays,
        unscored: Mapping[str, Mask],
        areas: Floats | None = None,
    ) -> MetricSums:
        """Every metric's sums for rows of predictions, against the same rows of `stored`."""
        pairs, sums = {}, {}
        for name, values in predicted.items():
            truth, weights = stored.get(name, values[0] if self.form.size else values), areas
            if self.contract.weights:
                given = stored[self.contract.weights]
                weights = np.broadcast_to(given if areas is None else given * areas, truth.shape)
            pairs[name] = self.form.pair(
                values, truth, weights, unscored.get(name), self.turns[name]
            )
            pairs[name].offset = self.offsets.get(name)
        for use in self.uses:
            outputs = {name: pairs[name].centre for name in use.metric.outputs}
            for variable, needs in use.needs.items():
                needed = {key: stored[name] for key, name in needs.items() if name in stored}
                sums[use.key, variable] = use.metric.row_sums(pairs[variable], needed | outputs)
        return sums


def concatenated(parts: Sequence[MetricSums]) -> MetricSums:
    """The sums of consecutive runs of rows, as those of one."""

    def joined(arrays: list[Floats]) -> Floats:
        return np.concatenate(arrays) if arrays[0].ndim != 2 else sum(arrays[1:], arrays[0])

    if len(parts) < 2:
        return parts[0] if parts else {}
    return {
        key: {name: joined([part[key][name] for part in parts]) for name in sums}
        for key, sums in parts[0].items()
    }


def map_blocks(work: Callable[[T], R], blocks: Sequence[T]) -> list[R]:
    """Apply `work` to each block on threads, with a progress bar and NumPy's warnings off."""
    quietly = np.errstate(all="ignore")(work)
    if len(blocks) == 1:
        return [quietly(blocks[0])]
    # glibc hands freed memory back, to be faulted in again, until it has freed a block this large.
    np.empty(_KEPT_BYTES, np.uint8)
    threads, results = min(os.cpu_count() or 1, _MAX_THREADS), []
    with progress("scoring", len(blocks), "block") as advance, ThreadPoolExecutor(threads) as pool:
        for result in pool.map(quietly, blocks):  # An error cancels the blocks that are waiting.
            results.append(result)
            advance(1)
    return results
