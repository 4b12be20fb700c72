"""HITRAN's 160-character line records (Gordon et al., JQSRT 277, 107949, 2022)."""

import contextlib
import hashlib
import io
import math
import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from spectrove.array_types import Floats
from spectrove.errors import InputError, StorageError, require
from spectrove.io import text
from spectrove.io.addresses import StorageOptions, public_url
from spectrove.io.roots import open_file
from spectrove.shipped import cache_folder

Lines = Floats
"""One line a row, in the order of their positions, with the columns of `COLUMNS`."""

COLUMNS = {
    "position_cm1": slice(3, 15),
    "intensity": slice(15, 25),
    "air_width": slice(35, 40),
    "self_width": slice(40, 45),
    "air_exponent": slice(55, 59),
    "air_shift": slice(59, 67),
    "lower_energy_cm1": slice(45, 55),
}
MAX_BYTES = 4 << 30
_RECORD_LENGTH = 160
_FORTRAN_EXPONENT = re.compile(r"(?<=[\d.])([dD]|(?=[-+]\d{3}))")


def read_lines(
    urls: Sequence[str],
    molecule: int,
    low: float,
    high: float,
    storage_options: StorageOptions = None,
) -> Lines:
    """The lines of a molecule's main isotopologue from `low` to `high` cm⁻¹, by HITRAN's number.

    Files may be compressed, and hold other molecules. A record that several hold counts once.
    """
    found: Counter[tuple[str, tuple[float, ...]]] = Counter()
    for url in urls:
        with open_file(url, "rb", storage_options) as file:
            records = text.read_lines(file, public_url(url), MAX_BYTES)
            found |= Counter(_selected(records, public_url(url), molecule, low, high))
    rows = sorted(values for _, values in found.elements())
    return np.array(rows, np.float64).reshape(-1, len(COLUMNS))


def lines_hash(*lists: Lines) -> str:
    """SHA-256 of parsed values, so the same for any file that holds the same lines."""
    digest = hashlib.sha256()
    for lines in lists:
        # Adding zero turns a shift written as -.000000 into the one written as .000000.
        digest.update(len(lines).to_bytes(8, "little") + (lines + 0.0).astype("<f8").tobytes())
    return digest.hexdigest()


def fetch(molecule: int, low: float, high: float) -> Path:
    """A file with HITRAN's lines in a range, downloaded through `hitran-api` the first time.

    `$SPECTROVE_HITRAN_URL` names another server than hitran.org.
    """
    kept = cache_folder() / "hitran" / f"{molecule}_{low!r}_{high!r}.par"
    if kept.is_file():
        return kept
    with contextlib.redirect_stdout(io.StringIO()):
        hapi = require("hapi", "hitran")
        settings = dict(hapi.VARIABLES)
        host = os.environ.get("SPECTROVE_HITRAN_URL") or settings["GLOBAL_HOST"]
        try:
            kept.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=kept.parent) as scratch:
                hapi.VARIABLES.update(GLOBAL_HOST=host, BACKEND_DATABASE_NAME=scratch)
                hapi.fetch("spectrove", molecule, 1, low, high)
                download = Path(scratch, "spectrove.data")
                if not len(read_lines([str(download)], molecule, low, high)):
                    raise ValueError("it sent no lines")
                download.replace(kept)
        except Exception as error:  # HAPI raises nothing more specific.
            raise StorageError(
                f"Could not fetch lines from {public_url(host)} ({error.__context__ or error}). "
                f"Download molecule {molecule} from {low:g} to {high:g} cm⁻¹ as a .par file, and "
                "give it with --lines."
            ) from error
        finally:
            hapi.VARIABLES.update(settings)
    return kept


def _selected(
    records: Iterable[str], origin: str, molecule: int, low: float, high: float
) -> Iterator[tuple[str, tuple[float, ...]]]:
    for number, line in enumerate(records, 1):
        if not (record := line.rstrip("\n")).strip():
            continue
        try:
            if len(record) < _RECORD_LENGTH:
                raise ValueError(f"it has {len(record)} characters")
            wanted = int(record[:2]) == molecule and record[2:3] == "1"
            if wanted and low <= _number(record[COLUMNS["position_cm1"]]) <= high:
                values = tuple(_number(record[columns]) for columns in COLUMNS.values())
                if not all(map(math.isfinite, values)) or min(values[:4]) < 0:
                    raise ValueError("a value is out of range")
                yield record[:_RECORD_LENGTH], values
        except ValueError as error:
            raise InputError(
                f"{origin}, line {number} is no HITRAN record: {error}. Give a whole "
                "file in the 160-character format (.par, or HAPI's .data), as ASCII text."
            ) from error


def _number(field: str) -> float:
    """Fortran may write D for E, and leaves the letter out before an exponent of three digits.

    >>> _number("1.500D-19"), _number("3.100-101")
    (1.5e-19, 3.1e-101)
    """
    try:
        return float(field)
    except ValueError:
        return float(_FORTRAN_EXPONENT.sub("E", field, count=1))
