"""The leaderboard, and one set of cells behind its page, its Markdown and its terminal text."""

import base64
import hashlib
import math
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from spectrove.challenge.metadata import ModelCard
from spectrove.challenge.rules import JsonFile, Moment, format_time
from spectrove.datasets.manifest import Hash
from spectrove.scoring.report import Interval, number, span
from spectrove.text_tables import text_table

LEADERBOARD = "leaderboard.json"
LEADERBOARD_FILES = ("leaderboard.html", "leaderboard.md", LEADERBOARD)

_PREFIXES = ("", "k", "M", "G", "T", "P")
_PAGE = Path(__file__).with_name("page")
_WORD_JOINER = "\u2060"
# Emphasis, code, links, tags, cells, entities, formulae, templates and bare addresses.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&$~#{}@:]|(?<![^\W_])_|_(?![^\W_])|(?<=[wW]{3})\.")
_TIES = "Two places are tied where the 95% interval of their paired difference includes zero."


class _Cell(NamedTuple):
    key: str
    """Its column's class on the page."""
    header: str
    text: str
    order: float | None = None
    """What the column sorts by, where that is a number."""
    link: str = ""

    @property
    def is_numeric(self) -> bool:
        return self.key not in ("team", "model", "ties", "hardware")


class LeaderboardRow(msgspec.Struct, frozen=True, kw_only=True):
    place: int = 0
    team: str
    baseline: bool
    model: ModelCard
    value: float | None
    interval: Interval | None
    tied_with: list[int] = []
    """The places of the rows from which it can't be told apart."""
    scores: dict[str, float | None]
    """The contract's other scores; in the overall table, each contract's primary one."""
    runtime_s: float | None
    receipts: list[str]

    def cells(self, metric: str, others: Iterable[str]) -> Iterator[_Cell]:
        """What it shows in each column, given the names of the primary score and the others."""
        model, interval = self.model, self.interval
        yield _Cell("place", "Place", str(self.place), self.place)
        yield _Cell("team", "Team", "(baseline)" if self.baseline else plain_text(self.team))
        yield _Cell("model", "Model", plain_text(model.name), link=model.code)
        yield _Cell("value", metric, number(self.value), self.value)
        yield _Cell("interval", "95% interval", span(interval), self.value if interval else None)
        yield _Cell("ties", "Tied with", _runs(self.tied_with))
        for name in others:
            yield _Cell("score", name, number(self.scores.get(name)), self.scores.get(name))
        yield _Cell("cost", "Runtime (s)", _with_prefix(self.runtime_s), self.runtime_s)
        yield _Cell("cost", "Parameters", _with_prefix(model.parameters), model.parameters)
        yield _Cell("cost", "Operations", _with_prefix(model.operations), model.operations)
        yield _Cell("hardware", "Hardware", plain_text(model.hardware))


class LeaderboardTable(msgspec.Struct, frozen=True, kw_only=True):
    contract: str = ""
    """Empty for the overall table."""
    title: str = ""
    metric: str
    ideal: float | None = 0
    """The score is the better the nearer it is to this; if None, the higher it is."""
    weight: float = 1
    known_faults: str = ""
    rows: list[LeaderboardRow]

    @property
    def heading(self) -> str:
        return plain_text(self.contract) or "Overall"

    @property
    def caption(self) -> str:
        if not self.contract:
            return "The weighted mean of each model's ranks. A missing entry takes the last rank."
        ideal = self.ideal
        better = "Higher" if ideal is None else f"Nearer to {ideal:g}" if ideal else "Lower"
        faults = f" Known faults: {plain_text(self.known_faults)}" if self.known_faults else ""
        return f"{better} is better.{faults}"

    def cells(self) -> list[tuple[_Cell, ...]]:
        """Each row's cells, in the columns in which any row has something to show."""
        others = dict.fromkeys(name for row in self.rows for name in row.scores)
        columns = zip(*(row.cells(self.metric, others) for row in self.rows), strict=True)
        shown = (cells for cells in columns if {c.text for c in cells} - {"", number(None)})
        return list(zip(*shown, strict=True))

    def bars(self) -> list[list[float]]:
        """Each row's interval and value, in percent of a scale that no outlier can flatten."""
        bars = [
            [*r.interval, r.value] if r.interval and r.value is not None else [] for r in self.rows
        ]
        values = [value for bar in bars for value in bar]
        scale = math.log if values and max(values) > 20 * min(values) > 0 else float
        low, high = scale(min(values, default=0)), scale(max(values, default=0))
        return [[round(100 * (scale(v) - low) / (high - low or 1), 1) for v in bar] for bar in bars]


class Leaderboard(JsonFile, frozen=True, kw_only=True, omit_defaults=False):
    """`leaderboard.json`. It prints as tables."""

    challenge: str
    title: str
    challenge_hash: Hash
    commitment: Hash
    deadline: Moment
    corrections_until: Moment | None
    subset: float
    updated: Moment | None
    """When the latest scored entry arrived."""
    closed: Moment | None = None
    seed: str | None = None
    tables: list[LeaderboardTable]
    """The first decides the challenge: the overall one, or that of the only contract."""
    spectrove_version: str

    @property
    def summary(self) -> str:
        if self.closed:
            return f"Closed on {format_time(self.closed)}. Scores are on the whole test set."
        until = self.corrections_until
        return (
            f"Entries are taken until {format_time(self.deadline)}"
            + (f", and corrections until {format_time(until)}" if until else "")
            + f". Until the close, scores are on a secret {100 * self.subset:g}% of the test set."
        )

    def __str__(self) -> str:
        parts = [f"{plain_text(self.title)}. {self.summary}"]
        for table in self.tables:
            rows = table.cells()
            headers = [plain_text(cell.header) for row in rows[:1] for cell in row]
            body = text_table(([cell.text for cell in row] for row in rows), headers)
            parts.append(f"{table.heading}. {table.caption}\n{body}")
        return "\n\n".join(parts)

    def to_markdown(self) -> str:
        parts = [f"# {_escaped(plain_text(self.title))}", self.summary]
        for table in self.tables:
            body = _markdown_table(table.cells()) if table.rows else "No entries yet."
            parts += [f"## {_escaped(table.heading)}", _escaped(table.caption), body]
        return "\n\n".join([*parts, _TIES]) + "\n"

    def to_html(self) -> str:
        """One page, which loads nothing and may run only its own sorting script."""
        from jinja2 import Environment, StrictUndefined

        template, style, script = (
            (_PAGE / name).read_text("utf-8") for name in ("page.html", "page.css", "sorting.js")
        )
        engine = Environment(
            autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        engine.globals.update(plain_text=plain_text, format_time=format_time, ties=_TIES)
        script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        page = engine.from_string(template)
        return page.render(board=self, style=style, script=script, script_hash=script_hash)

    def files(self) -> dict[str, bytes]:
        """Its three files by name, in the order of writing."""
        contents = self.to_html().encode(), self.to_markdown().encode(), self.to_json()
        return dict(zip(LEADERBOARD_FILES, contents, strict=True))


def plain_text(text: str) -> str:
    """A stranger's text on one line, which steers no terminal and is no formula once pasted.

    >>> plain_text("=1+1\\x1b[2J")
    '\\u2060=1+1 [2J'
    """
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return _WORD_JOINER + line if line.startswith(tuple('=+-@"＝＋－＠')) else line


def _runs(places: list[int]) -> str:
    """Places, with consecutive ones as ranges.

    >>> _runs([1, 3, 4, 5])
    '1, 3–5'
    """
    runs = [list(run) for _, run in groupby(enumerate(places), lambda pair: pair[1] - pair[0])]
    return ", ".join("–".join(dict.fromkeys([str(run[0][1]), str(run[-1][1])])) for run in runs)


def _with_prefix(value: float | None) -> str:
    """A number with an SI prefix.

    >>> _with_prefix(1_250_000)
    '1.25 M'
    """
    power = min(int(math.log10(max(value or 1, 1))) // 3, len(_PREFIXES) - 1)
    return "" if value is None else f"{value / 1000**power:.4g} {_PREFIXES[power]}".strip()


def _escaped(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", text)


def _markdown_table(rows: list[tuple[_Cell, ...]]) -> str:
    def shown(cell: _Cell) -> str:
        text = _escaped(cell.text)
        return f"[{text}]({quote(cell.link, safe='/:#%=&?+,;@~')})" if cell.link else text

    # `verify` compares stored files byte for byte, so the headers and the rule keep their padding.
    headers = [f"{_escaped(cell.header)}  " for cell in rows[0]]
    table = text_table(([shown(cell) for cell in row] for row in rows), headers, "github")
    head, rule, *body = table.split("\n")
    return "\n".join([head, rule.replace(" ", "-"), *body])
