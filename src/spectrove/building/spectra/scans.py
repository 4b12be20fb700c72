"""A folder of text files that hold one scan each."""

import io
import re
import unicodedata
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np

from spectrove.array_types import Floats
from spectrove.building.spectra.gathering import Gathered
from spectrove.building.spectra.labels import Records, joined
from spectrove.building.spectra.layout import Layout, position, variable_name
from spectrove.datasets.context import Context
from spectrove.errors import InputError, MissingError, first_few
from spectrove.io.addresses import local_path
from spectrove.io.files import ZARR_MARKERS, check_size
from spectrove.io.number_rows import find_scan
from spectrove.io.roots import Root, file_at, root_at
from spectrove.io.tables import Table
from spectrove.io.text import read_pieces
from spectrove.progress import progress

MAX_SCAN_BYTES = 64 << 20
_SYSTEM_FILE = re.compile(r"(^|/)(\.|~\$|__MACOSX/|Thumbs\.db$|desktop\.ini$)")
_EXTENSION = re.compile(r"(\.[A-Za-z]\w*)?(\.(gz|bz2|xz))?$")
_FILES_AT_A_TIME = 64


@dataclass(frozen=True)
class ScanFiles:
    folder: Root
    keys: list[str]


def scan_files(url: str, table: str | None, context: Context) -> ScanFiles | None:
    """The files below a folder, or those that a pattern matches. None for a file or a store."""
    path, options = local_path(url), context.options_for(url)
    wildcard = None if path and path.exists() else re.search(r"[*\[?]" if path else r"[*\[]", url)
    if wildcard and not re.match(r"\w+://[^/]*$|\w+://.*\?", url[: wildcard.start()]):
        from fsspec.utils import glob_translate

        cut = url.rfind("/", 0, wildcard.start()) + 1
        folder, pattern = root_at(url[:cut] or ".", options), url[cut:]
        listed = folder.keys() if "/" in pattern or "**" in pattern else folder.children()
        keys = list(filter(re.compile(glob_translate(pattern)).match, listed))
    else:
        folder, (parent, name) = root_at(url, options), file_at(url, options)
        is_file = not url.endswith("/") and parent.exists(name)
        if is_file or any(map(folder.exists, (*ZARR_MARKERS, ".zarray"))):
            return None
        keys = folder.keys()
    if table:
        beside, name = file_at(table, context.options_for(table))
        tables = [key for key in keys if PurePosixPath(key).name == name]
        for key in tables:
            holder = root_at(f"{folder.url}/{key.removesuffix(name)}", options)
            if holder.is_within(beside) and beside.is_within(holder):
                keys.remove(key)
    if not (keys := [key for key in keys if not _SYSTEM_FILE.search(key)]):
        raise MissingError(f"There is no file at {url}, or it can't be listed. Check the address.")
    return ScanFiles(folder, keys)


def _tails(path: str) -> list[str]:
    """A path, and what is left of it as one folder after another is left out."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _matched(files: ScanFiles, table: Records | None) -> Records:
    """The scans, with their rows of a table that names them with or without folder or extension."""
    paths = [unicodedata.normalize("NFC", key) for key in files.keys]
    ids = [_EXTENSION.sub("", path, count=1) for path in paths]
    records = Records(files.folder.url, len(ids), {}, ids)
    whole, shortened = defaultdict(set), defaultdict(set)
    for at, spellings in enumerate(zip(paths, ids, strict=True)):
        for first, *tails in map(_tails, spellings):
            whole[first].add(at)
            for tail in tails:
                shortened[tail].add(at)

    def matches(name: str) -> set[int]:
        name, *tails = _tails(name.replace("\\", "/").removeprefix("./"))
        found = (whole[name], shortened[name], *(whole[tail] for tail in tails))
        return next(filter(None, found), set())

    return joined(records, table, matches) if table else records


def read_scans(files: ScanFiles, layout: Layout, table: Records | None, into: Gathered) -> Records:
    """Columns that the labels table lacks are taken from the scans, as their mean in each."""
    layout.refuse("a folder of scans", "axis_values", "transposed", "no_header")
    if not table:
        layout.refuse("scans with no --table", "id")
    if bool(layout.axis) != bool(layout.spectrum):
        raise InputError("Name both columns of a scan, with --axis and --spectrum.")
    records = _matched(files, table)
    constants = [name for name in layout.per_record if variable_name(name) not in records.columns]
    if absent := [name for name in constants if name in layout.classes]:
        raise InputError(f"{absent[0]} is no column of a labels table. Name one with --table.")
    names = layout.spectrum_names
    into.axis_name, means = variable_name(layout.axis, "axis"), []

    def read(key: str) -> tuple[str, Floats, list[float]]:
        origin, content = f"{files.folder}/{key}", files.folder.read(key, 0, MAX_SCAN_BYTES + 1)
        check_size(len(content), MAX_SCAN_BYTES, origin)
        lines = "".join(read_pieces(io.BytesIO(content), origin, MAX_SCAN_BYTES)).split("\n")
        try:
            return origin, *_scan(lines, origin, layout, constants)
        except InputError as error:
            if table and constants:
                error.args = (f"{error} ({table.origin} has no column {first_few(constants)}.)",)
            raise

    threads = files.folder.threads
    with ThreadPoolExecutor(threads) as pool, progress("scans", records.count, "file") as advance:
        for start in range(0, records.count, _FILES_AT_A_TIME):
            for origin, values, found in pool.map(
                read, files.keys[start : start + _FILES_AT_A_TIME]
            ):
                for column, name in enumerate(names, 1):
                    into.add(name, values[:, 0].copy(), values[None, :, column], origin)
                means.append(found)
                advance(1)
    records.columns.update(zip(map(variable_name, constants), np.transpose(means), strict=True))
    return records


def _scan(
    lines: list[str], origin: str, layout: Layout, constants: list[str]
) -> tuple[Floats, list[float]]:
    """The axis and the spectra of one file, as columns, and the means of the `constants`."""
    columns = [layout.axis, *layout.spectrum] if layout.axis else ["1", "2"]
    named = [name for name in [*columns, *constants] if not name.isdecimal()]
    written, data = find_scan(lines, origin, named, layout.skip_lines)
    if not layout.axis and len(written.names) > 2:
        raise InputError(
            f"{origin} has {len(written.names)} columns. Say which is which with --axis and "
            "--spectrum, by name or by position. Are its commas decimal marks too? Use points."
        )
    numeric, others = (
        [position(written.names, name, origin) for name in group] for group in (columns, constants)
    )
    body = lines[data.start : data.stop]
    rows = written.parser.rows((f"{line}\n" for line in body), data.start + 1)
    values, texts = written.read("\n".join(body), rows, numeric, others)
    table = Table(origin, constants, len(values), texts.__getitem__, None, written.decimal_mark)
    means = []
    for name in constants:
        given = table.numbers(name)
        if not len(given := given[~np.isnan(given)]) or np.isinf(given).any():
            raise InputError(f"{origin}: {name} is empty or infinite. Fill it in.")
        means.append(float(given[0] + np.mean(given - given[0])))  # Exact, if it is constant.
    return values, means
