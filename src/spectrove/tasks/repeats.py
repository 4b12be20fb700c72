"""Labels that an input holds at any time, as a prior does that is the target of the step before."""

import numpy as np

from spectrove.tasks.fields import Grid, Indices

_STATES, _CELLS = 50, 256
# Fewer values than these agree by chance in rounded data.
_FEWEST_CELLS = 8
_SAME = 0.9


def repeated_share(labels: Grid, inputs: Grid) -> float:
    """The share of the states of `labels` that `inputs`, on the same grid, has at any time.

    It is estimated from a sample of states and cells.
    """
    states = labels.read(_spread(np.arange(len(labels.times)), _STATES)).reshape(-1, labels.cells)
    cells = _spread(np.flatnonzero(np.isfinite(states).any(axis=0)), _CELLS)
    states = states[:, cells]
    # A cell's usual value, such as no rain or full ice cover, agrees in any two states.
    states = np.where((states == np.nanmedian(states, axis=0)) | (states == 0), np.nan, states)
    states = states[np.isfinite(states).sum(axis=1) >= _FEWEST_CELLS]
    is_repeated = np.zeros(len(states), bool)
    for _, block in inputs.blocks():
        given = block.reshape(len(block), -1)[:, cells]
        for row, state in enumerate(states):
            compared = np.isfinite(given + state).sum(axis=1)
            same = np.isclose(given, state, rtol=1e-6, atol=0).sum(axis=1)
            is_repeated[row] |= ((compared >= _FEWEST_CELLS) & (same >= _SAME * compared)).any()
    return float(is_repeated.mean()) if len(states) else 0.0


def _spread(numbers: Indices, most: int) -> Indices:
    return numbers[:: len(numbers) // most + 1]
