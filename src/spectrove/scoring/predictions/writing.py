"""Writing predictions a block at a time, in the format that the address's extension names."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import IO

import numpy as np

from spectrove.errors import InputError
from spectrove.io.addresses import Location, StorageOptions, public_url
from spectrove.io.files import check_free, is_taken, suffix
from spectrove.io.roots import open_file
from spectrove.progress import progress
from spectrove.scoring.predictions import Block, Expected, rows_per_block
from spectrove.scoring.predictions.reader import readers


@dataclass(frozen=True)
class OutputFile:
    """Predictions for a `Reader` to write, and their address."""

    url: Location
    suffix: str
    storage_options: StorageOptions
    expected: Expected
    blocks: Iterable[tuple[slice, Block]]
    """Successive rows of the dataset, each with their values."""
    runtime: float | None

    def open(self) -> AbstractContextManager[IO[bytes]]:
        """A stream whose bytes appear at the address once all of them are written."""
        return open_file(self.url, "wb", self.storage_options)


def write_template(url: Location, expected: Expected) -> None:
    """A file with every id and coordinate, and NaN where a model's values go."""
    if is_taken(url):
        raise InputError(f"{public_url(url)} exists, and may be filled in. Choose another name.")
    step = rows_per_block(expected.row_bytes)
    blocks = (
        {
            name: np.full((min(step, expected.rows - start), *expected.shape(name)[1:]), np.nan)
            for name in expected.variables
        }
        for start in range(0, expected.rows, step)
    )
    write_predictions(url, expected, blocks)


def write_predictions(
    url: Location,
    expected: Expected,
    blocks: Iterable[Block],
    *,
    runtime: float | None = None,
    storage_options: StorageOptions = None,
    replace: bool = False,
) -> None:
    """Write `blocks`, which are successive runs of `expected.dim`. All of it appears, or none."""
    extension = suffix(url)
    reader = next((found for found in readers() if extension in found.extensions(expected)), None)
    if reader is None:
        known = ", ".join(extensions(expected))
        raise InputError(
            f"{public_url(url)} can't hold {expected}. End the name in one of {known}."
        )
    check_free(url, storage_options, replace=replace)
    placed = _with_rows(blocks, expected)
    reader.write(OutputFile(url, extension, storage_options, expected, placed, runtime))


def extensions(expected: Expected) -> list[str]:
    """The formats in which these predictions can be written, with the default first."""
    return [extension for reader in readers() for extension in reader.extensions(expected)]


def _with_rows(blocks: Iterable[Block], expected: Expected) -> Iterator[tuple[slice, Block]]:
    start = 0
    with progress("write", expected.rows, expected.dim) as advance:
        for block in blocks:
            count = len(block[next(iter(expected.variables))])
            yield slice(start, start + count), block
            start += count
            advance(count)
    if start != expected.rows:
        raise InputError(f"There are predictions for {start} rows, and not for {expected}.")
