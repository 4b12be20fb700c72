"""Writing predictions a block at a time, in the format that the address's extension names."""

from collections.abc import Iterable, Iterator

import numpy as np

from spectrove.errors import InputError
from spectrove.io.addresses import Location, StorageOptions
from spectrove.io.files import check_free, is_taken, suffix
from spectrove.progress import progress
from spectrove.scoring.predictions.datatypes import Block, Expected, rows_per_block
from spectrove.scoring.predictions.reader import OutputFile, readers


def write_template(url: Location, expected: Expected) -> None:
    """A file with every id and coordinate, and NaN where a model's values go."""
    if is_taken(url):
        raise InputError(f"{url} exists, and may be filled in. Choose another name.")
    step = rows_per_block(expected.row_bytes)
    empty = {
        name: np.broadcast_to("" if spec.is_text else np.nan, expected.shape(name))
        for name, spec in expected.variables.items()
    }
    starts = range(0, expected.rows, step)
    blocks = ({name: empty[name][start : start + step] for name in empty} for start in starts)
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
        raise InputError(f"{url} can't hold {expected}. End the name in one of {known}.")
    check_free(url, storage_options, replace=replace)
    placed = with_rows(blocks, expected.rows)
    reader.write(OutputFile(url, extension, storage_options, expected, placed, runtime))


def extensions(expected: Expected) -> list[str]:
    """The formats in which these predictions can be written, with the default first."""
    return [extension for reader in readers() for extension in reader.extensions(expected)]


def with_rows(blocks: Iterable[Block], rows: int) -> Iterator[tuple[slice, Block]]:
    """Each of some successive blocks with its place among all `rows`, under a progress bar."""
    start = 0
    with progress("write", rows, "row") as advance:
        for block in blocks:
            count = len(next(iter(block.values())))
            yield slice(start, start + count), block
            start += count
            advance(count)
    if start != rows:
        raise InputError(f"There are predictions for {start} rows, and not for {rows}.")
