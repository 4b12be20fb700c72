"""Random streams side by side, each drawing what NumPy's `default_rng` draws; and a shuffle.

NumPy doesn't promise its streams across releases, and sets each one up under the GIL. This is the
same published chain: `SeedSequence`, O'Neill's PCG64, Marsaglia and Tsang's ziggurat for normals
and Lemire's method for integers.
"""

import hashlib
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

# No library has a public copy of the ziggurat's tables, and computing them gives other last bits.
from numba.np.random._constants import fi_double, ki_double, wi_double, ziggurat_nor_r
from numpy.typing import NDArray

from spectrove.array_types import Floats, Integers, Mask
from spectrove.numerics.compiling import inlined, kernel
from spectrove.numerics.elementary import exp, log
from spectrove.numerics.machine import high_product

Words = NDArray[np.uint64]
_Halves = NDArray[np.uint32]
_Wide = tuple[np.uint64, np.uint64]

_U = np.uint64
_MULTIPLIER_HIGH, _MULTIPLIER_LOW = _U(0x2360ED051FC65DA4), _U(0x4385DF649FCCF645)
_HALF, _LOW_HALF = _U(32), _U(0xFFFFFFFF)
_ROUNDS = 12
_UNIT = 1 / (1 << 53)
_SIGNED_WIDTHS = np.concatenate([wi_double, -wi_double])
# A stream is its 128-bit state and increment, and the unused half of a word, if there is one.
_HIGH, _LOW, _STEP_HIGH, _STEP_LOW, _HAS_SPARE, _SPARE = range(6)


@dataclass(frozen=True)
class Streams:
    """One stream a row. Each draw advances them all, and returns one result a row."""

    states: Words

    @classmethod
    def spawned(cls, seeds: Iterable[int], keys: Integers | None = None) -> Self:
        """`default_rng(SeedSequence(seed, spawn_key=(key,)))`, for seeds below 2¹²⁸.

        One seed serves for any number of keys.
        """
        entropy = b"".join(seed.to_bytes(16, "little") for seed in seeds)
        return cls._started(_seed_sequence(np.frombuffer(entropy, "<u4").reshape(-1, 4).T, keys))

    @classmethod
    def keyed(cls, key: bytes, numbers: Integers) -> Self:
        """Streams seeded by SHA-256 of `key` and a number: none tells of the key or of another."""
        digests = b"".join(
            hashlib.sha256(key + number.to_bytes(8, "little")).digest()
            for number in numbers.tolist()
        )
        return cls._started(np.frombuffer(digests, "<u8").reshape(-1, 4))

    @classmethod
    def _started(cls, seeds: Words) -> Self:
        states = np.zeros((len(seeds), 6), np.uint64)
        states[:, _STEP_HIGH] = seeds[:, 2] << _U(1) | seeds[:, 3] >> _U(63)
        states[:, _STEP_LOW] = seeds[:, 3] << _U(1) | _U(1)
        states[:, _LOW] = states[:, _STEP_LOW] + seeds[:, 1]
        states[:, _HIGH] = states[:, _STEP_HIGH] + seeds[:, 0] + (states[:, _LOW] < seeds[:, 1])
        streams = cls(states)
        streams.uniform()
        return streams

    def __len__(self) -> int:
        return len(self.states)

    def __getitem__(self, rows: slice) -> Self:
        """A view: drawing from it advances these streams too."""
        return type(self)(self.states[rows])

    def skipping(self, counts: Integers) -> Self:
        """Copies of the first stream, as it will be after each of `counts` uniform draws."""
        high, low, step_high, step_low = self.states[0, :_HAS_SPARE].tolist()
        state, step = high << 64 | low, step_high << 64 | step_low
        multiplier = int(_MULTIPLIER_HIGH) << 64 | int(_MULTIPLIER_LOW)
        distinct, places = np.unique(counts, return_inverse=True)
        states = np.repeat(self.states[:1], len(distinct), axis=0)
        for row, count in enumerate(distinct.tolist()):
            # The steps sum to a geometric series, whose division is exact in this modulus.
            power = pow(multiplier, count, (multiplier - 1) << 128)
            later = state * power + step * ((power - 1) // (multiplier - 1))
            states[row, :_STEP_HIGH] = divmod(later % (1 << 128), 1 << 64)
        return type(self)(states[places])

    def fingerprints(self) -> Integers:
        """A number for each stream, however far it has advanced. Equal streams have equal ones."""
        return (self.states[:, _STEP_LOW] >> _U(1)).astype(np.int64)

    def uniforms(self, count: int) -> Floats:
        """`random(count)`."""
        values = np.empty((len(self), count))
        _fill_uniforms(self.states, values)
        return values

    def uniform(self) -> Floats:
        return self.uniforms(1)[:, 0]

    def normals(self, count: int, where: Mask | None = None) -> Floats:
        """`standard_normal(count)`. Streams outside `where` draw nothing, and give zeros."""
        if where is not None and not where.all():
            values, chosen = np.zeros((len(self), count)), Streams(self.states[where])
            values[where] = chosen.normals(count)
            self.states[where] = chosen.states
            return values
        values = np.empty((len(self), count))
        fill_normals(self.states, values)
        return values

    def normal(self) -> Floats:
        return self.normals(1)[:, 0]

    def integers(self, bound: int, count: int = 1) -> _Halves:
        """`integers(bound, size=count)`, for a bound up to 2³²."""
        values = np.zeros((len(self), count), np.uint32)
        if bound > 1:
            _fill_integers(self.states, _U(bound), values)
        return values

    def octets(self, count: int) -> NDArray[np.uint8]:
        """`bytes(count)`, for a multiple of four."""
        return self.integers(1 << 32, count // 4).astype("<u4").view(np.uint8)


def permuted(rows: Integers, count: int, key: bytes) -> Integers:
    """Where each of `rows` goes in the shuffle of `range(count)` that `key` picks.

    It is a Feistel network whose round tables come from SHAKE-256, so the order tells nothing of
    the key.

    >>> sorted(permuted(np.arange(5), 5, b"key").tolist())
    [0, 1, 2, 3, 4]
    """
    half = max(((count - 1).bit_length() + 1) // 2, 2)
    mask = (1 << half) - 1
    noise = hashlib.shake_256(b"spectrove permutation" + key).digest(4 * _ROUNDS << half)
    tables = np.frombuffer(noise, "<u4").reshape(_ROUNDS, -1) & mask
    places = np.array(rows, np.int64)
    if places.size and not 0 <= places.min() <= places.max() < count:
        raise IndexError(f"Rows must lie from 0 to {count - 1}.")
    # The network permutes up to four times too many numbers: repeat it on those out of range.
    pending = np.arange(places.size)
    while pending.size:
        left, right = places[pending] >> half, places[pending] & mask
        for table in tables:
            left, right = right, left ^ table[right]
        places[pending] = left << half | right
        pending = pending[places[pending] >= count]
    return places


def _hasher(constant: int, multiplier: int) -> Callable[[_Halves], _Halves]:
    def scramble(value: _Halves) -> _Halves:
        nonlocal constant
        value = value ^ np.uint32(constant)
        constant = constant * multiplier & 0xFFFFFFFF
        value = value * np.uint32(constant)
        return value ^ value >> np.uint32(16)

    return scramble


def _mix(into: _Halves, value: _Halves) -> _Halves:
    mixed: _Halves = into * np.uint32(0xCA01F9DD) - value * np.uint32(0x4973F715)
    mixed ^= mixed >> np.uint32(16)
    return mixed


def _seed_sequence(entropy: _Halves, keys: Integers | None) -> Words:
    """The four words that `SeedSequence` gives PCG64, for each column of `entropy`."""
    scramble = _hasher(0x43B0D7E5, 0x931E8875)
    pool = [scramble(word) for word in entropy]
    for source, target in itertools.permutations(range(4), 2):
        pool[target] = _mix(pool[target], scramble(pool[source]))
    if keys is not None:
        pool = [_mix(word, scramble(keys.astype(np.uint32))) for word in pool]
    scramble = _hasher(0x8B51F9DD, 0x58F38DED)
    return np.column_stack([scramble(word) for word in pool * 2]).astype("<u4").view("<u8")


@inlined
def _advance(state: _Wide, step: _Wide) -> tuple[_Wide, np.uint64]:
    """The next state, and its output."""
    high, low = state
    high = high * _MULTIPLIER_LOW + low * _MULTIPLIER_HIGH + high_product(low, _MULTIPLIER_LOW)
    low = low * _MULTIPLIER_LOW + step[1]
    high = high + step[0] + _U(low < step[1])
    folded, turn = high ^ low, high >> _U(58)
    return (high, low), folded >> turn | folded << ((_U(64) - turn) & _U(63))


@inlined
def _unit(word: np.uint64) -> float:
    return float(np.int64(word >> _U(11))) * _UNIT


@inlined
def _unpack(states: Words, row: int) -> tuple[_Wide, _Wide]:
    state = states[row, _HIGH], states[row, _LOW]
    return state, (states[row, _STEP_HIGH], states[row, _STEP_LOW])


@kernel
def _fill_uniforms(states: Words, values: Floats) -> None:
    for row in range(len(states)):
        state, step = _unpack(states, row)
        for i in range(values.shape[1]):
            state, word = _advance(state, step)
            values[row, i] = _unit(word)
        states[row, _HIGH], states[row, _LOW] = state


@kernel
def _fill_integers(states: Words, bound: np.uint64, values: _Halves) -> None:
    unfair = ((_U(1) << _HALF) - bound) % bound
    for row in range(len(states)):
        state, step = _unpack(states, row)
        filled = 0
        while filled < values.shape[1]:
            half = states[row, _SPARE]
            if not states[row, _HAS_SPARE]:
                state, word = _advance(state, step)
                half, states[row, _SPARE] = word & _LOW_HALF, word >> _HALF
            states[row, _HAS_SPARE] ^= _U(1)
            if (half * bound) & _LOW_HALF >= unfair:
                values[row, filled] = (half * bound) >> _HALF
                filled += 1
        states[row, _HIGH], states[row, _LOW] = state


@kernel
def fill_normals(states: Words, values: Floats) -> None:
    """A row of normals from each stream, for kernels that are given `Streams.states`."""
    for row in range(len(states)):
        state, step = _unpack(states, row)
        for i in range(values.shape[1]):
            state, word = _advance(state, step)
            x, inside = _in_layer(word)
            if not inside:
                state, x = _at_edge(state, step, word)
            values[row, i] = x
        states[row, _HIGH], states[row, _LOW] = state


@inlined
def _in_layer(word: np.uint64) -> tuple[float, bool]:
    """A point in a layer of the ziggurat, and whether it surely lies under the bell curve."""
    size = (word << _U(3)) >> _U(12)
    return np.int64(size) * _SIGNED_WIDTHS[word & _U(511)], size < ki_double[word & _U(255)]


@kernel
def _at_edge(state: _Wide, step: _Wide, word: np.uint64) -> tuple[_Wide, float]:
    """The one normal in a hundred that takes more draws."""
    while True:
        (x, inside), layer = _in_layer(word), word & _U(255)
        if inside:
            return state, x
        while layer == 0:
            state, first = _advance(state, step)
            state, second = _advance(state, step)
            excess = -log(1.0 - _unit(first)) / ziggurat_nor_r
            if -2.0 * log(1.0 - _unit(second)) > excess * excess:
                x = ziggurat_nor_r + excess
                return state, -x if word & _U(1 << 17) else x
        state, word = _advance(state, step)
        floor = fi_double[layer]
        if (fi_double[layer - _U(1)] - floor) * _unit(word) + floor < exp(-0.5 * x * x):
            return state, x
        state, word = _advance(state, step)
