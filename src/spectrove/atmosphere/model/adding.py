"""Reflection and transmission matrices of layers, and how they add, for four cases at once.

A matrix has a row and a column for each stream of a hemisphere. One more row looks at the sensor
and one more column comes from the sun. They have no weight, so sums leave them out. All matrices
lie in one array, `work`, and are named by where they start. Each entry has a lane for each case.
"""

from spectrove.numerics.compiling import Floats, inlined, kernel
from spectrove.numerics.machine import LANES, load, spread, store

STREAMS = 7
SIDE = STREAMS + 1
ROW = SIDE * LANES
MATRIX = SIDE * ROW
CORNER = MATRIX - LANES

# The parts of a layer: diffuse reflection and transmission, the direct transmittance of each row
# and column, and the share of the corner of the reflection that was scattered just once.
REFLECTED, TRANSMITTED = 0, MATRIX
DIRECT_OUT, DIRECT_IN, ONCE = 2 * MATRIX, 2 * MATRIX + ROW, 2 * MATRIX + 2 * ROW
LAYER = ONCE + LANES

# `work` starts with three matrices of scratch space.
ECHO, DOWN, UP, FIRST_LAYER = 0, MATRIX, 2 * MATRIX, 3 * MATRIX


@inlined
def _dot(work: Floats, row: int, column: int) -> float:
    total = load(work, row) * load(work, column)
    for k in range(1, STREAMS):
        total = total + load(work, row + k * LANES) * load(work, column + k * ROW)
    return total  # type: ignore[no-any-return]


@kernel
def repeat_echoes(work: Floats, light: int) -> None:
    """Replace `light` by (1 − ECHO)⁻¹·light, by Gauss-Jordan elimination. It uses up ECHO."""
    for k in range(STREAMS):
        pivot = ECHO + k * (ROW + LANES)
        for lane in range(LANES):
            work[pivot + lane] = 1.0 / (1.0 - work[pivot + lane])
        gain, source = load(work, pivot), light + k * ROW
        for j in range(0, ROW, LANES):
            store(work, source + j, gain * load(work, source + j))
        for j in range(LANES, (STREAMS - k) * LANES, LANES):
            store(work, pivot + j, gain * load(work, pivot + j))
        for i in range(SIDE):
            if i != k:
                echo, target = ECHO + i * ROW + k * LANES, light + i * ROW
                share = load(work, echo)
                for j in range(0, ROW, LANES):
                    store(work, target + j, load(work, target + j) + share * load(work, source + j))
                for j in range(LANES, (STREAMS - k) * LANES, LANES):
                    store(work, echo + j, load(work, echo + j) + share * load(work, pivot + j))


@kernel
def add(work: Floats, top: int, stack: int) -> None:
    """Lay the uniform layer `top` on `stack`, in place. A layer laid on itself is doubled."""
    for i in range(0, MATRIX, ROW):
        for j in range(0, ROW, LANES):
            echo = _dot(work, top + REFLECTED + i, stack + REFLECTED + j)
            store(work, ECHO + i + j, echo)
            direct = load(work, top + DIRECT_IN + j)
            store(work, DOWN + i + j, load(work, top + TRANSMITTED + i + j) + echo * direct)
    repeat_echoes(work, DOWN)
    for i in range(0, MATRIX, ROW):
        for j in range(0, ROW, LANES):
            direct = load(work, stack + REFLECTED + i + j) * load(work, top + DIRECT_IN + j)
            store(work, UP + i + j, direct + _dot(work, stack + REFLECTED + i, DOWN + j))
    for row in range(SIDE):
        i = row * ROW
        through_top = load(work, top + DIRECT_OUT + row * LANES)
        through_stack = load(work, stack + DIRECT_OUT + row * LANES)
        for j in range(0, ROW, LANES):
            up = through_top * load(work, UP + i + j) + _dot(work, top + TRANSMITTED + i, UP + j)
            store(work, stack + REFLECTED + i + j, load(work, top + REFLECTED + i + j) + up)
            direct = load(work, stack + TRANSMITTED + i + j) * load(work, top + DIRECT_IN + j)
            down = through_stack * load(work, DOWN + i + j) + direct
            store(work, ECHO + j, down + _dot(work, stack + TRANSMITTED + i, DOWN + j))
        for j in range(0, ROW, LANES):
            store(work, stack + TRANSMITTED + i + j, load(work, ECHO + j))
    last = STREAMS * LANES
    both_ways = load(work, top + DIRECT_OUT + last) * load(work, top + DIRECT_IN + last)
    store(work, stack + ONCE, load(work, top + ONCE) + both_ways * load(work, stack + ONCE))
    for j in range(DIRECT_OUT, ONCE, LANES):
        store(work, stack + j, load(work, stack + j) * load(work, top + j))


@inlined
def copy(work: Floats, layer: int, target: int) -> None:
    for j in range(0, LAYER, LANES):
        store(work, target + j, load(work, layer + j))


@inlined
def times(factor: float, work: Floats, entry: int) -> float:
    return spread(factor) * load(work, entry)  # type: ignore[no-any-return]
