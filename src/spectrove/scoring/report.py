"""Reports and comparisons: what they hold, how they print, and where two of them differ."""

import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from html import escape
from typing import Any, Literal, NamedTuple, Self

import msgspec

from spectrove import documents
from spectrove.contracts.registry import Standing, Status
from spectrove.errors import InputError, MissingError, checks_arguments
from spectrove.io.addresses import StorageOptions, public_url
from spectrove.io.roots import open_file, read_document
from spectrove.text_tables import text_table

FORMAT = 1
Interval = tuple[float, float]
BaselineScores = dict[str, dict[str, float]]
"""By baseline, its `Report.figures()`."""
Rows = list[list[str]]
"""A printed table. Its first row is the header."""

_FROZEN_DIGITS = 7
# Sums differ in their last bits between CPUs, so verifying a report allows for float32's precision.
_TOLERANCE = 1e-6
_DECLARED = {"model", "model_hash", "command", "spectrove_version", "notes"}
_TIMES = {"runtime_s", "fit_s", "predict_s"}
# A report may be older than these keys, or than the scores of one of its baselines.
_OPTIONAL = re.compile(r"units\.|(.*\.)?skill\.")


def number(value: float | None) -> str:
    """A score, to five digits.

    >>> number(2.84438788), number(0.0063124), number(None)
    ('2.8444', '0.0063124', '-')
    """
    return "-" if value is None else f"{value:.5g}"


def span(interval: Interval | None) -> str:
    """An interval as "low to high", or nothing."""
    return " to ".join(map(number, interval)) if interval else ""


def with_units(text: str, units: str | None) -> str:
    """A score or its name, and then its units, unless it has none.

    >>> with_units("2.84", "ppm"), with_units("0.93", "1")
    ('2.84 ppm', '0.93')
    """
    return f"{text} {units}" if units not in (None, "", "1") and text != "-" else text


class Page(NamedTuple):
    """A title, some tables, and remarks below them."""

    title: str
    tables: Sequence[Rows]
    remarks: Sequence[str]

    def text(self) -> str:
        tables = (text_table(rows, headers) for headers, *rows in self.tables)
        return "\n\n".join(filter(None, [self.title, *tables, "\n".join(self.remarks)]))

    def html(self) -> str:
        tables = "".join(text_table(rows, headers, "html") for headers, *rows in self.tables)
        remarks = "".join(f"<p>{escape(remark)}</p>" for remark in self.remarks)
        return f"<b>{escape(self.title)}</b>{tables}{remarks}"


class Figures(msgspec.Struct, frozen=True, kw_only=True):
    """The scores of one set of records or values. A score with no finite value is None."""

    scores: dict[str, float | None] = {}
    intervals: dict[str, Interval] = {}
    """95% bootstrap intervals, absent where there is too little to resample."""
    count: int = 0
    """How many records, or values of a field, were scored."""
    skill: dict[str, dict[str, float]] = {}
    """By baseline and score: 1 is perfect, 0 is as good as the baseline."""

    def shown(self, name: str, units: Mapping[str, str]) -> str:
        """One score with its units."""
        return with_units(number(self.scores.get(name)), units.get(name))

    def tables(self, title: str, units: Mapping[str, str]) -> Iterator[Rows]:
        """Its scores with their units and intervals, and then any skill."""
        yield [[title, f"n = {self.count:,}", "95% interval"]] + [
            [name, self.shown(name, units), span(self.intervals.get(name))] for name in self.scores
        ]
        if names := [n for n in self.scores if any(n in skill for skill in self.skill.values())]:
            yield [["skill against", *names]] + [
                [baseline, *(f"{skill[name]:+.3f}" if name in skill else "-" for name in names)]
                for baseline, skill in self.skill.items()
            ]


class TrackFigures(Figures, frozen=True, kw_only=True):
    """The scores against one reference, or of one held-out split."""

    status: Literal["scored", "unavailable", "not submitted"] = "scored"
    left_out: int = 0
    """Values that count for no entry: off the grid, beside land, or with no finite truth."""
    breakdowns: dict[str, dict[str, Figures]] = {}
    """By variable (such as `lead_time`), then by its value, in ascending order."""


class Curve(msgspec.Struct, frozen=True, kw_only=True):
    """A score along an axis, such as the error over `wavelength`."""

    over: str
    units: str
    at: list[float]
    values: list[float | None]
    """None where the axis is not scored."""


class Against(msgspec.Struct, frozen=True, kw_only=True):
    """The same model's error on another contract, by which `degradation` divides."""

    contract: str
    value: float
    interval: Interval | None = None
    predictions_hash: str = ""


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """One set of predictions scored under one contract. With a model's hash, it is a submission.

    It prints as tables. `scores` and `intervals` hold the figures, `value` is the primary score,
    and `write` stores it as JSON for `spectrove.rank` and `spectrove.verify_report`.

    >>> import pandas as pd, spectrove
    >>> val = spectrove.load("ch4-t1-v1", "val")
    >>> report = spectrove.score("ch4-t1-v1", pd.Series(val["concentration_ppm"], val.ids), "val")
    >>> report.primary, report.value, report.intervals["mae_ppm"]
    ('mae_ppm', 0.0, (0.0, 0.0))
    """

    format: int = FORMAT
    contract: str
    contract_version: str
    contract_hash: str
    status: Status = "exploratory"
    registered: str | None = None
    """When the contract was registered, in UTC, if its registry recorded that."""
    split: str
    primary: str
    ideal: float | None = 0
    """The best possible primary score. None means that higher is always better."""
    scores: dict[str, float | list[float] | None]
    """The main track's scores, the primary one first, then any counts and lists."""
    units: dict[str, str] = {}
    """Those of each score: `1` if it has none, and empty if they are unknown or mixed."""
    intervals: dict[str, Interval] = {}
    skill: dict[str, dict[str, float]] = {}
    breakdowns: dict[str, dict[str, Figures]] = {}
    curves: dict[str, Curve] = {}
    track: str = "test"
    tracks: dict[str, TrackFigures] = {}
    single_track: bool = True
    notes: list[str] = []
    """Known faults, and why a score has no value."""
    against: Against | None = None
    runtime_s: float | None = None
    """As the entrant declares it, or else `predict_s`."""
    fit_s: float | None = None
    predict_s: float | None = None
    """The seconds that `evaluate` or `run` measured for fitting, and for predicting the split."""
    model: str = ""
    model_hash: str = ""
    predictions_hash: str = ""
    """Of the values in the dataset's order, whatever the file's format, order and chunks."""
    spectrove_version: str = ""
    command: str = ""

    def __post_init__(self) -> None:
        if self.primary not in self.scores:
            raise ValueError(f"its scores lack the primary one, {self.primary!r}. Score again.")

    @property
    def value(self) -> float | None:
        """The primary score."""
        value = self.scores[self.primary]
        return None if isinstance(value, list) else value

    @property
    def loss(self) -> float:
        """The primary score in a form where lower is better, or NaN if it has no value."""
        if self.value is None:
            return math.nan
        return -self.value if self.ideal is None else abs(self.value - self.ideal)

    def figures(self) -> dict[str, float]:
        """Each track's and lead's scores, rounded, as a contract's `baseline_scores` holds them."""
        places: dict[str, Figures] = {}
        for name, track in self.tracks.items():
            places[name] = track
            for variable, groups in track.breakdowns.items():
                places |= {place(name, variable, label): groups[label] for label in groups}
        return {
            f"{where}/{name}": float(f"{value:.{_FROZEN_DIGITS}g}")
            for where, figures in places.items()
            for name, value in figures.scores.items()
            if value is not None
        }

    def replace(self, **changes: object) -> Self:
        """A copy with some fields changed."""
        return msgspec.structs.replace(self, **changes)

    def to_dict(self) -> dict[str, Any]:
        """The report as dicts, sequences and numbers, under the keys of its file."""
        return dict(msgspec.to_builtins(self))

    def to_json(self) -> bytes:
        """The content of its file."""
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"

    @checks_arguments
    def write(self, url: str | os.PathLike[str], storage_options: StorageOptions = None) -> None:
        """Store it as JSON. Only another report is overwritten."""
        try:
            self.from_json(url, storage_options)
        except MissingError:
            pass
        except InputError as error:
            raise InputError(f"{public_url(url)} is not a report. Choose another name.") from error
        with open_file(url, "wb", storage_options) as file:
            file.write(self.to_json())

    @classmethod
    @checks_arguments
    def from_json(cls, url: str | os.PathLike[str], storage_options: StorageOptions = None) -> Self:
        """Read a stored report at any URL."""
        return cls.parse(read_document(url, storage_options), public_url(url))

    @classmethod
    def parse(cls, content: bytes | str, origin: str = "the report") -> Self:
        """The report in a JSON text. `origin` is what error messages call the text."""
        document: dict[str, Any] = {}
        with suppress(InputError):
            document = documents.parse(content, origin)
        if document.get("format") != FORMAT or "contract_hash" not in document:
            raise InputError(
                f"{origin} is not a report of format {FORMAT}. Write one with: "
                "spectrove score CONTRACT PREDICTIONS --out report.json"
            )
        return documents.convert(document, cls, origin)

    def __str__(self) -> str:
        return self._page().text()

    def _repr_html_(self) -> str:
        return self._page().html()

    def _page(self) -> Page:
        standing = Standing(self.status, self.registered)
        title = f"{self.contract} {self.contract_version}: {self.split}, {standing}, "
        title += f"contract {self.contract_hash[:12]}"
        if self.single_track and len(self.tracks) > 1:
            title += ", single track"
        return Page(title, list(self._tables()), list(self._remarks()))

    def _tables(self) -> Iterator[Rows]:
        main = self.tracks[self.track]
        yield from main.tables(self.track, self.units)
        names = [name for name, value in main.scores.items() if value is not None]
        for variable, groups in self.breakdowns.items():
            if len(groups) > 1:
                yield [[variable, "n", *names]] + [
                    [label, f"{group.count:,}", *(group.shown(name, self.units) for name in names)]
                    for label, group in groups.items()
                ]
        for name, track in self.tracks.items():
            if track.status == "scored" and name != self.track:
                yield from track.tables(name, self.units)

    def _remarks(self) -> Iterator[str]:
        for name, track in self.tracks.items():
            if track.status == "not submitted":
                yield f"{name}: not submitted. Add --track {name}=FILE."
            elif track.status == "unavailable":
                yield f"{name}: unavailable, as the contract has no such reference."
            elif track.left_out:
                yield f"{name}: {track.left_out:,} reference values can't be scored, for any entry."
        if self.predict_s is not None:
            fitting = "" if self.fit_s is None else f"{self.fit_s:.3g} s to fit, "
            yield f"Measured: {fitting}{self.predict_s:.3g} s to predict."
        elif self.runtime_s is not None:
            yield f"Declared runtime: {number(self.runtime_s)} s."
        yield from self.notes


def place(track: str, variable: str, label: str) -> str:
    """The start of a breakdown's keys in `Report.figures`."""
    return f"{track}/{variable}={label}"


class Difference(msgspec.Struct, frozen=True, kw_only=True):
    """A's score minus B's, with an interval from the same resamples of both."""

    a: float | None
    b: float | None
    difference: float | None
    interval: Interval | None
    better: Literal["a", "b", "tie"]
    """A tie, unless the interval leaves out zero and the score has a better direction."""


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    """Two sets of predictions under one contract: the `differences` of their scores, by name."""

    format: int = FORMAT
    contract: str
    contract_hash: str
    split: str
    primary: str
    differences: dict[str, Difference]
    units: dict[str, str] = {}
    predictions_hashes: tuple[str, str]
    notes: list[str] = []
    spectrove_version: str = ""

    def __str__(self) -> str:
        verdicts = {"a": "A is better", "b": "B is better", "tie": "a tie"}
        table = [["score", "A", "B", "A - B", "95% interval", ""]] + [
            [
                name,
                *(with_units(number(x), self.units.get(name)) for x in (d.a, d.b, d.difference)),
                span(d.interval),
                "they differ" if d.better == "tie" and _excludes_zero(d) else verdicts[d.better],
            ]
            for name, d in self.differences.items()
            if d.difference is not None
        ]
        return Page(f"{self.contract}: {self.split}", [table], self.notes).text()


def _excludes_zero(difference: Difference) -> bool:
    return difference.interval is not None and difference.interval[0] * difference.interval[1] > 0


def discrepancies(claimed: Report, recomputed: Report) -> list[str]:
    """A sentence for each figure in which a report differs from what its predictions give."""
    first, second = claimed.to_dict(), recomputed.to_dict()
    keys = [key for key in first if key not in {*_DECLARED, *_TIMES, "status", "registered"}]
    if claimed.status == "pre-registered" != recomputed.status:
        keys.insert(0, "status")
    # Two registries that each entered the contract can agree on the day, and not on the second.
    elif claimed.registered and claimed.registered[:10] != (recomputed.registered or "")[:10]:
        keys.insert(0, "registered")
    found = (leaf for key in keys for leaf in differences(first[key], second[key], key, _TOLERANCE))
    wrong = ((key, a, b) for key, a, b in found if a is not None or not _OPTIONAL.match(key))
    return [f"{key} is reported as {a!s:.80}, and is {b!s:.80}" for key, a, b in wrong]


def differences(
    a: object, b: object, path: str = "", tolerance: float = 0
) -> Iterator[tuple[str, object, object]]:
    """The key, and both values, of each leaf at which two JSON documents differ."""
    if isinstance(a, dict) and isinstance(b, dict):
        for key in {**a, **b}:
            yield from differences(a.get(key), b.get(key), f"{path}.{key}".lstrip("."), tolerance)
    elif isinstance(a, list | tuple) and isinstance(b, list | tuple) and len(a) == len(b):
        for index, pair in enumerate(zip(a, b, strict=True)):
            yield from differences(*pair, f"{path}[{index}]", tolerance)
    elif isinstance(a, int | float) and isinstance(b, int | float):
        if not math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance**2):
            yield path, a, b
    elif a != b:
        yield path, a, b
