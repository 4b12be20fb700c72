"""A folder of text files that hold one scan each."""

import io
import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath

import numpy as np

from spectrove.array_types import Floats
from spectrove.building.spectra.gathering import Gathered
from spectrove.building.spectra.labels import Records, joined
from spectrove.building.spectra.layout import Layout, position, variable_name
from spectrove.datasets.context import Context
from spectrove.errors import InputError, MissingError, first_few
from spectrove.io.addresses import local_path
from spectrove.io.files import ZARR_MARKERS
from spectrove.io.number_rows import SKIP_REMEDY, find_scan
from spectrove.io.roots import Root, file_at, in_parallel, root_at
from spectrove.io.tables import Table
from spectrove.io.text import read_pieces
from spectrove.progress import progress, tell

_STRAY_STEPS = 10
MAX_SCAN_BYTES = 64 << 20
_SYSTEM_FILE = re.compile(r"(^|/)(\.|~\$|__MACOSX/|Thumbs\.db$|desktop\.ini$)")
_EXTENSION = re.compile(r"(\.[A-Za-z]\w*)?(\.(gz|bz2|xz))?$")
_BATCH_CHARACTERS = 1 << 20
_MAX_BATCH_FILES = 32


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


def read_scans(
    files: ScanFiles, layout: Layout, table: Records | None, own: list[str], into: Gathered
) -> Records:
    """The `own` columns, which no labels table has, are kept as their mean in each scan."""
    layout.refuse("these scans", "axis_values", "transposed", *([] if table else ["id"]))
    if bool(layout.axis) != bool(layout.spectrum):
        raise InputError("Name both columns of a scan, with --axis and --spectrum.")
    if absent := [name for name in own if name in layout.classes]:
        raise InputError(f"{absent[0]} is no column of a labels table. Name one with --table.")
    records, located = _matched(files, table), partial(_Scan, files.folder, layout, own)
    into.axis_name, means = variable_name(layout.axis, "axis"), []

    def read(keys: list[str]) -> list[tuple[_Scan, Floats, list[list[str]]]]:
        alike = itertools.groupby(map(located, keys), lambda scan: scan.form)
        return [found for _, scans in alike for found in _parsed(list(scans))]

    headers: dict[str, str] = {}
    step = min(_BATCH_CHARACTERS // len(located(files.keys[0]).text) + 1, _MAX_BATCH_FILES)
    batches = [files.keys[start : start + step] for start in range(0, records.count, step)]
    with progress("scans", records.count, "file") as advance:
        for start in range(0, len(batches), at_once := 2 * files.folder.threads):
            parsed = in_parallel(read, batches[start : start + at_once], files.folder)
            for scan, values, texts in itertools.chain.from_iterable(parsed):
                if layout.skip_lines is None:
                    scan.refuse_stray_first_row(values[:, 0])
                into.add(values[:, 0], values[None, :, 1], scan.origin)
                means.append(scan.means(own, texts))
                headers.setdefault(scan.header, scan.origin)
                advance(1)
    if len(headers) > 1 and (layout.spectrum or "2").isdecimal():
        shown = first_few((f"{header[:40]!r} in {origin}" for header, origin in headers.items()), 2)
        tell(f"Columns were taken by position, under headers that differ: {shown}.")
    records.columns.update(zip(map(variable_name, own), np.transpose(means), strict=True))
    return records


class _Scan:
    """The rows of one file, yet to be parsed, and where the wanted columns are."""

    def __init__(self, folder: Root, layout: Layout, constants: list[str], key: str) -> None:
        self.origin = origin = f"{folder}/{key}"
        content = io.BytesIO(folder.read(key, 0, MAX_SCAN_BYTES + 1))
        lines = "".join(read_pieces(content, origin, MAX_SCAN_BYTES)).split("\n")
        columns = [layout.axis or "1", layout.spectrum or "2"]
        named = [name for name in [*columns, *constants] if not name.isdecimal()]
        self.written, self.lines = find_scan(lines, origin, named, layout.skip_lines)
        names, self.text = self.written.names, "\n".join(lines[self.lines.start : self.lines.stop])
        if not layout.axis and len(names) > 2:
            raise InputError(
                f"{origin} has {len(names)} columns. Say which is which with --axis and "
                "--spectrum, by name or by position. Are its commas decimal marks too? Use points."
            )
        self.numeric = [position(names, name, origin) for name in columns]
        self.others = [position(names, name, origin) for name in constants]
        if len({*self.numeric, *self.others}) < len(columns) + len(constants):
            raise InputError(f"A column of {origin} is named twice. Give each column one use.")
        self.header = "".join(lines[: self.lines.start][-1:]).strip()
        self.written.note_decimal_mark(self.text)
        self.form = self.written.parser.delimiter, self.written.decimal_mark, names

    def refuse_stray_first_row(self, axis: Floats) -> None:
        """A preamble may end with a line of numbers, such as a date or the count of points."""
        steps = np.abs(np.diff(axis))
        if len(steps) > 2 and steps[0] > _STRAY_STEPS * steps[1:].max():
            raise InputError(
                f"{self.origin}, line {self.lines.start + 1}: {axis[0]:.15g} lies far from the "
                f"rest of the axis, so it may be no data. {SKIP_REMEDY}"
            )

    def means(self, constants: list[str], texts: list[list[str]]) -> list[float]:
        mark, means = self.written.decimal_mark, []
        for name, text in zip(constants, texts, strict=True):
            given = Table(self.origin, [name], len(text), [text].__getitem__, None, mark).numbers(
                name
            )
            if not len(given := given[~np.isnan(given)]) or np.isinf(given).any():
                raise InputError(f"{self.origin}: {name} is empty or infinite. Fill it in.")
            means.append(float(given[0] + np.mean(given - given[0])))  # Exact, if it is constant.
        return means


def _parsed(scans: list[_Scan]) -> Iterator[tuple[_Scan, Floats, list[list[str]]]]:
    """The columns of scans of one form. A call of Arrow takes as long as parsing a short scan."""
    text, numeric, others = (
        "\n".join(scan.text for scan in scans),
        scans[0].numeric,
        scans[0].others,
    )
    together = scans[0].written.read_plain(text, numeric, others)
    stops = list(itertools.accumulate(len(scan.lines) for scan in scans))
    for scan, stop in zip(scans, stops, strict=True):
        if together and len(together[0]) == stops[-1]:  # Then each line was one row.
            own = slice(stop - len(scan.lines), stop)
            yield scan, together[0][own], [column[own] for column in together[1]]
        else:
            rows = scan.written.parser.rows(io.StringIO(scan.text), scan.lines.start + 1)
            yield scan, *scan.written.read(scan.text, rows, numeric, others)
