"""Matching predictions to their truth: the interface, and what records and fields share."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import ClassVar, TypeVar

import numpy as np
from blake3 import blake3

from spectrove.array_types import Floats, Mask
from spectrove.contracts import groups, pins
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.metric_uses import metric_uses, turns
from spectrove.contracts.terms import MEMBER
from spectrove.datasets.context import Context
from spectrove.errors import InputError
from spectrove.metrics.metric import NamedArrays
from spectrove.metrics.pair import Pair
from spectrove.progress import progress
from spectrove.scoring import examples
from spectrove.scoring.predictions import Predictions
from spectrove.scoring.summary import MetricSums, TrackSums

T = TypeVar("T")
R = TypeVar("R")
Hasher = Callable[[Floats], bytes]

TILE_VALUES = 1 << 17
"""How many values are computed on at a time, so that the temporaries stay in the CPU's cache."""
MAX_BLOCK_BYTES = 64 << 20

# Each holds a block of predictions, so more threads would trade memory for little time.
_MAX_THREADS = 4
_KEPT_BYTES = 24 << 20


class Matcher(ABC):
    """One pass over a split's predictions, which checks them, hashes them and sums their errors.

    Records are matched to their truth by id, and fields by time and place. Nothing else differs.
    Without the truth, predictions are only checked and hashed.
    """

    count_key: ClassVar[str]
    """What a report calls the number of things that were scored."""

    def __init__(
        self, contract: BenchmarkContract, split: str, context: Context, *, with_truth: bool
    ) -> None:
        self.contract, self.split, self.context = contract, split, context
        self.uses, self.turns = metric_uses(contract, split), turns(contract)
        pins.open_inputs(contract, split, context)
        self.dataset = context.dataset(contract.part(split).dataset)
        pins.check_fit(contract, split, self.dataset.description)
        self.expected = examples.expected(contract, self.dataset, with_ids=False)
        self.references = {
            track: pins.open_truth(contract, split, context, track)
            for track in (self.tracks() if with_truth else ())
        }
        for reference in self.references.values():
            groups.check_weights(contract, reference)

    def tracks(self) -> list[str]:
        """The tracks that have a reference, the main one first."""
        return [self.contract.main_track(self.split)]

    def listed_tracks(self) -> list[str]:
        """The tracks that a report lists, even if they are unavailable."""
        return []

    def notes(self) -> Iterable[str]:
        """What a reader of the scores must know about the contract."""
        return ()

    @abstractmethod
    def match(self, predictions: Predictions, hasher: Hasher) -> tuple[dict[str, TrackSums], str]:
        """The sums of each track that has values, and the predictions' hash."""

    def pair(
        self,
        variable: str,
        prediction: Floats,
        stored: NamedArrays,
        areas: Floats | None = None,
        unscored: Mask | None = None,
    ) -> Pair:
        """Rows of a prediction with their truth and weights, from the same rows of `stored`."""
        truth, weights = stored.get(variable, prediction), areas
        if self.contract.weights:
            given = np.nan_to_num(stored[self.contract.weights])  # A row's padding is NaN.
            weights = np.broadcast_to(given if areas is None else given * areas, truth.shape)
        return Pair(prediction, truth, weights, unscored, self.turns[variable])

    def row_sums(self, pairs: Mapping[str, Pair], stored: NamedArrays) -> MetricSums:
        """Every metric's sums for some rows."""
        sums = {}
        for use in self.uses:
            outputs = {name: pairs[name].prediction for name in use.metric.outputs}
            for variable, needs in use.needs.items():
                needed = {
                    keyword: stored[name] for keyword, name in needs.items() if name in stored
                }
                sums[use.key, variable] = use.metric.row_sums(pairs[variable], needed | outputs)
        return sums


def count_members(predictions: Predictions, contract: BenchmarkContract) -> int:
    """The size of the ensemble, or 0. Refuses predictions of the other variant."""
    has_members = any(MEMBER in predictions.variables[name].dims for name in contract.targets)
    members = predictions.sizes[MEMBER] if has_members else 0
    if contract.variant == "deterministic" and has_members:
        raise InputError(
            f"{predictions.origin} is an ensemble of {members}, and {contract.name} is "
            "deterministic. Give one prediction, such as the ensemble's mean."
        )
    if contract.variant == "probabilistic" and members < 2:
        raise InputError(
            f"{predictions.origin} is a single prediction, and {contract.name} is probabilistic. "
            f"Give an ensemble of 2 or more, along the dimension {MEMBER!r}."
        )
    return members


def map_blocks(work: Callable[[T], R], blocks: Sequence[T]) -> list[R]:
    """`work` of each block, in order, on threads. Non-finite values are the caller's to find."""
    quietly = np.errstate(all="ignore")(work)
    if len(blocks) == 1:
        return [quietly(blocks[0])]
    # glibc hands freed memory back, to be faulted in again, until it has freed a block this large.
    np.empty(_KEPT_BYTES, np.uint8)
    with ExitStack() as stack:
        advance = stack.enter_context(progress("scoring", len(blocks), "block"))
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS))
        stack.callback(pool.shutdown, cancel_futures=True)
        results = []
        for result in pool.map(quietly, blocks):
            results.append(result)
            advance(1)
        return results


def values_hash(values: Floats) -> bytes:
    """The same for the same numbers, in float32 or float64, and whatever bits a NaN has."""
    if values.size and np.isnan(values.min()):  # CPUs disagree on the sign of a NaN.
        values = np.where(np.isnan(values), values.dtype.type("nan"), values)
    return bits_hash(values)


def bits_hash(values: Floats) -> bytes:
    """As `values_hash`, but of each NaN as it is. Some stored reports hold this hash."""
    if values.dtype == np.float64 and all(
        np.array_equal(part, part.astype(np.float32), equal_nan=True)
        for part in (values.flat[:64], values)
    ):
        values = values.astype(np.float32)
    return blake3(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data).digest()


def joint_hash(hashes: Iterable[bytes]) -> str:
    return blake3(b"".join(hashes)).hexdigest()
