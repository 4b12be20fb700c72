"""Fitting a laser spectrometer's signals: set-up from the training split, and whole splits."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spectrove.baselines.interface import SplitView, UnsuitedError
from spectrove.datasets.array import Array
from spectrove.gas.baselines import tasks
from spectrove.gas.baselines.physics.absorber import AMOUNTS, TEMPERATURE, Absorber
from spectrove.gas.baselines.physics.cell import Cell
from spectrove.gas.baselines.physics.fitting import Fit, Fitter, Prior
from spectrove.gas.baselines.physics.learning import learned_prior
from spectrove.gas.baselines.physics.shapes import GAS, Direct, Modulated, Shape
from spectrove.gas.variable_names import concentration_name
from spectrove.numerics.compiling import Floats
from spectrove.progress import progress

_BINS_A_HALF_WIDTH = 4.0
_BIN_LIMITS = 48, 1024
_FIRST_FRINGE = 1e-3
_FIRST_PPM = 100.0


@dataclass(frozen=True)
class Sample:
    """Training records, spread evenly over the split."""

    observed: Floats
    rows: NDArray[np.intp]

    @classmethod
    def of(cls, train: SplitView, signal: str, shape: Shape, count: int) -> "Sample":
        step = train[signal].chunk_rows
        starts = np.arange(0, len(train), step)
        taken = np.unique(np.linspace(0, len(starts) - 1, math.ceil(count / step)).astype(int))
        runs = [np.arange(start, min(start + step, len(train))) for start in starts[taken]]
        rows = np.concatenate(runs)
        return cls(cls.read(train[signal], rows, shape.observed), rows)

    @staticmethod
    def read(array: Array, rows: NDArray[np.intp], reduced: Callable[[Floats], Floats]) -> Floats:
        """Rows of a signal, reduced a chunk at a time."""
        runs = np.array_split(rows, range(array.chunk_rows, len(rows), array.chunk_rows))
        return np.concatenate([reduced(array.take(run)) for run in runs])


@dataclass(frozen=True)
class Retrieval:
    signal: str
    fitter: Fitter
    prior: Prior
    columns: dict[str, int]
    """The parameter behind each label that there could be."""

    @classmethod
    def learned(
        cls, cell: Cell, train: SplitView, signal: str, count: int
    ) -> tuple["Retrieval", Sample]:
        shape, prior = _first_beliefs(cell, signal, train[signal].shape[1])
        states = np.arange(len(prior.mean))[GAS]
        columns = dict(zip(map(concentration_name, cell.lines), states[AMOUNTS], strict=True))
        columns |= {tasks.CONCENTRATION: states[AMOUNTS][0], tasks.TEMPERATURE: states[TEMPERATURE]}
        sample, fitter = Sample.of(train, signal, shape, count), Fitter(shape)
        labels = {
            at: train[name].take(sample.rows) for name, at in columns.items() if name in train
        }
        prior = learned_prior(fitter, sample.observed, prior, labels)
        return cls(signal, fitter, prior, columns), sample

    def fit(self, observed: Floats) -> Fit:
        return self.fitter.fit_all(observed, self.prior)

    def fits(self, split: SplitView) -> Iterator[Fit]:
        with progress("physics", len(split)) as advance:
            for block in split.blocks(self.signal):
                yield self.fit(self.fitter.shape.observed(block[self.signal]))
                advance(len(block[self.signal]))


def _first_beliefs(cell: Cell, signal: str, samples: int) -> tuple[Shape, Prior]:
    """The model of the signal, and a broad prior about the nominal settings."""
    centre, centre_reach = cell.nominal("laser.center_wavenumber_cm1")
    span, span_reach = cell.nominal("laser.scan_range_cm1")
    temperature, temperature_reach = cell.nominal("environment.temperature_K")
    pressure, pressure_reach = cell.nominal("environment.pressure_atm")
    state = np.array([temperature, pressure, *[_FIRST_PPM] * len(cell.lines)])
    state_spread = [
        max(temperature_reach, 0.02 * temperature),
        max(pressure_reach, 0.03 * pressure),
        *[100 * _FIRST_PPM] * len(cell.lines),
    ]
    extremes = np.stack([state, state])
    extremes[:, TEMPERATURE] += [-temperature_reach, temperature_reach]
    absorber = Absorber(cell.lines, cell.definition.path_length_m).near(
        centre, abs(span) / 2 + span_reach + centre_reach, extremes
    )
    width = absorber.half_width(state)
    bins = max(_BINS_A_HALF_WIDTH * abs(span) / width, _BIN_LIMITS[0])
    binning = max(round(samples / bins), 1)
    if not _BIN_LIMITS[0] / 2 <= samples // binning <= _BIN_LIMITS[1] or abs(span) <= span_reach:
        raise UnsuitedError(
            f"The scan has {samples} samples over {abs(span) / width:.0f} half-widths of its line, "
            f"and the fit takes {_BIN_LIMITS[0] // 2} samples or more, over up to "
            f"{_BIN_LIMITS[1] / _BINS_A_HALF_WIDTH:.0f} half-widths, in one direction."
        )
    shape: Shape
    if signal == tasks.SCAN:
        shape, own, own_spread = Direct(absorber, samples, binning), [0.0, 0.0], [0.03, 0.03]
    else:
        depth, depth_reach = cell.nominal("modulation.depth_cm1")
        if depth == 0:
            raise UnsuitedError("modulation.depth_cm1 is 0, so there is no harmonic to fit.")
        cutoffs = zip(
            cell.settings("modulation.lowpass_cutoff_Hz"),
            cell.settings("laser.scan_rate_Hz"),
            strict=True,
        )
        cycles = {float(np.mean(cutoff) / np.mean(rate)) for cutoff, rate in cutoffs}
        nodes = math.ceil(4 + 2 * (depth + depth_reach) / width)
        shape = Modulated(absorber, samples, binning, nodes, tuple(sorted(cycles)))
        own, own_spread = [math.log(depth), 0.0], [max(depth_reach / depth, 0.1), 0.3]
    laser_spread = max(centre_reach, 0.02 * abs(span)), max(span_reach, 0.05 * abs(span))
    mean = np.array([centre, span, *own, *state])
    return shape, Prior(mean, np.array([*laser_spread, *own_spread, *state_spread]), _FIRST_FRINGE)
