"""The spectral axis: as the user names it, and bringing spectra onto it."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectrove.array_types import Floats
from spectrove.datasets.context import Context
from spectrove.errors import InputError
from spectrove.io.files import local_file, readable
from spectrove.io.number_rows import SKIP_REMEDY
from spectrove.io.tables import read_matrix

_MAX_POINTS = 10_000_000
_RANGE = re.compile(":".join([r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d\d?)?)\s*"] * 3))
_MAX_STEP_BACK = 0.05
"""Of an axis's range. Segments of a scan may overlap, but a longer step is no part of it."""


def named_axis(argument: str, given: Any, context: Context) -> Floats | None:
    """The ascending or descending axis of `START:STOP:STEP`, of a file, or of an array."""
    if given is None:
        return None
    values = given
    if isinstance(given, str) and (numbers := _RANGE.fullmatch(given)):
        start, stop, step = map(Decimal, numbers.groups())  # In floats, 0.1 * 3 is beyond 0.3.
        count = int((stop - start) / step) + 1 if step else 0
        values = [start + at * step for at in range(count)] if count <= _MAX_POINTS else []
    elif isinstance(given, str | os.PathLike) and not re.fullmatch(r"[-+\d.,: ]*", str(given)):
        with (
            local_file(given, context.options_for(given)) as file,
            readable(file.origin, "an axis"),
        ):
            values = np.load(file.path) if file.kind == "npy" else read_matrix(file)
    with suppress(TypeError, ValueError):
        axis = np.squeeze(np.asarray(values, np.float64))
        steps = np.diff(axis)
        is_ordered = (steps > 0).all() or (steps < 0).all()
        if axis.ndim == 1 and len(steps) and is_ordered and np.isfinite(axis).all():
            return axis
    raise InputError(
        f"{argument} is {given!r:.80}. Give 2 to {_MAX_POINTS:,} ascending or descending values: "
        "as START:STOP:STEP, as an array, or in a text or NPY file that holds nothing else."
    )


def _span(axis: Floats) -> str:
    return f"{len(axis):,} points from {axis.min():.15g} to {axis.max():.15g}"


def ascending(axis: Floats, rows: NDArray[Any], origin: str) -> tuple[Floats, NDArray[Any]]:
    """An axis, and the spectra in `rows`, in ascending order of the axis."""
    if axis.shape != rows.shape[1:]:
        raise InputError(
            f"{origin} has spectra of {rows.shape[1]:,} points, and its axis has the shape "
            f"{axis.shape}. If each spectrum is a column, add --transposed; if not, leave it out."
        )
    if not np.isfinite(axis).all():
        raise InputError(f"The axis of {origin} has a gap. Give every point a finite value.")
    if axis[0] > axis[-1]:
        axis, rows = axis[::-1], rows[:, ::-1]
    behind = np.maximum.accumulate(axis) - axis
    if behind.max() > _MAX_STEP_BACK * np.ptp(axis):
        at = behind.argmax()
        raise InputError(
            f"The axis of {origin} is out of order: it has {axis[:at].max():.15g} on the wrong "
            f"side of {axis[at]:.15g}. Is it the right column or header, and one sweep only? "
            f"{SKIP_REMEDY}"
        )
    order = np.argsort(axis, kind="stable") if behind.any() else slice(None)
    return axis[order], rows[:, order]


def check_same(axis: Floats, origin: str, first: Floats, first_origin: str) -> None:
    """Refuse an ascending axis that can't be stored without resampling."""
    if not np.array_equal(axis, first):
        problem = f"{origin} has another axis ({_span(axis)}) than {first_origin} ({_span(first)})"
    elif (repeats := np.diff(axis) == 0).any():
        problem = f"The axis of {origin} ({_span(axis)}) has {axis[repeats.argmax()]:.15g} twice"
    else:
        return
    raise InputError(f"{problem}. Name a common axis with --resample START:STOP:STEP.")


def resampled(axis: Floats, rows: NDArray[Any], onto: Floats, origin: str) -> Iterator[Floats]:
    """Spectra interpolated linearly from an ascending axis, whose repeated points are averaged."""
    if onto.min() < axis[0] or onto.max() > axis[-1]:
        raise InputError(
            f"{origin} has {_span(axis)}, and --resample asks for {_span(onto)}. Nothing is "
            "extrapolated, so name an axis within that range."
        )
    if (np.diff(axis) == 0).any():
        axis, starts, counts = np.unique(axis, return_index=True, return_counts=True)
        rows = np.add.reduceat(rows, starts, axis=1, dtype=np.float64) / counts
    return (np.interp(onto, axis, row) for row in rows)
