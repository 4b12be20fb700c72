"""A leaderboard as text: one set of cells behind the page, the Markdown and the terminal."""

import base64
import hashlib
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from urllib.parse import quote

from spectrove.challenge.board import Leaderboard, Row, Table
from spectrove.challenge.rules import shown
from spectrove.scoring.display import number, span

_PREFIXES = ("", "k", "M", "G", "T", "P")
_PAGE = Path(__file__).with_name("page")
_WORD_JOINER = "\u2060"
# Emphasis, code, links, tags, cells, entities, formulae, templates and bare addresses.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&$~#{}@:]|(?<![^\W_])_|_(?![^\W_])|(?<=[wW]{3})\.")


@dataclass(frozen=True)
class Cell:
    text: str
    order: float | None = None
    """What the column sorts by, where that is a number."""
    link: str = ""


@dataclass(frozen=True)
class Column:
    key: str
    header: str
    cells: list[Cell]

    @property
    def is_numeric(self) -> bool:
        return any(cell.order is not None for cell in self.cells)


def inert(text: str) -> str:
    """A stranger's text on one line, which steers no terminal and is no formula once pasted.

    >>> inert("=1+1\\x1b[2J")
    '\\u2060=1+1 [2J'
    """
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return _WORD_JOINER * line.startswith(tuple('=+-@"＝＋－＠')) + line


def _spans(places: list[int]) -> str:
    """
    >>> _spans([1, 3, 4, 5])
    '1, 3–5'
    """
    runs = [list(run) for _, run in groupby(enumerate(places), lambda pair: pair[1] - pair[0])]
    return ", ".join("–".join(dict.fromkeys([str(run[0][1]), str(run[-1][1])])) for run in runs)


def _figure(value: float | None) -> Cell:
    return Cell(number(value), value)


def _stated(value: float | None) -> Cell:
    """
    >>> _stated(1_250_000).text
    '1.25 M'
    """
    if value is None:
        return Cell("")
    power = min(int(math.log10(max(value, 1))) // 3, len(_PREFIXES) - 1)
    return Cell(f"{value / 1000**power:.4g} {_PREFIXES[power]}".strip(), value)


def _interval(row: Row) -> Cell:
    return Cell(span(row.interval), row.value) if row.interval else Cell("")


def columns(table: Table) -> list[Column]:
    """The columns in which any row has something to show."""

    def column(key: str, header: str, cell: Callable[[Row], Cell]) -> Column:
        return Column(key, header, [cell(row) for row in table.rows])

    others = dict.fromkeys(name for row in table.rows for name in row.scores)
    found = [
        column("place", "Place", lambda row: Cell(str(row.place), row.place)),
        column("team", "Team", lambda row: Cell("(baseline)" if row.baseline else inert(row.team))),
        column("model", "Model", lambda row: Cell(inert(row.model.name), link=row.model.code)),
        column("value", table.metric, lambda row: _figure(row.value)),
        column("interval", "95% interval", _interval),
        column("ties", "Tied with", lambda row: Cell(_spans(row.tied_with))),
        *(
            Column("score", name, [_figure(row.scores.get(name)) for row in table.rows])
            for name in others
        ),
        column("cost", "Runtime (s)", lambda row: _stated(row.runtime_s)),
        column("cost", "Parameters", lambda row: _stated(row.model.parameters)),
        column("cost", "Operations", lambda row: _stated(row.model.operations)),
        column("hardware", "Hardware", lambda row: Cell(inert(row.model.hardware))),
    ]
    return [
        each for each in found if any(cell.text not in ("", number(None)) for cell in each.cells)
    ]


def summary(board: Leaderboard) -> str:
    if board.closed:
        return f"Closed on {shown(board.closed)}. Scores are on the whole test set."
    until = board.corrections_until
    return (
        f"Entries are taken until {shown(board.deadline)}"
        + (f", and corrections until {shown(until)}" if until else "")
        + f". Until the close, scores are on a secret {100 * board.subset:g}% of the test set."
    )


def heading(table: Table) -> str:
    return inert(table.contract) or "Overall"


def caption(table: Table) -> str:
    if not table.contract:
        return "The weighted mean of each model's ranks. A missing entry takes the last rank."
    ideal = table.ideal
    better = "Higher" if ideal is None else f"Nearer to {ideal:g}" if ideal else "Lower"
    faults = f" Known faults: {inert(table.known_faults)}" if table.known_faults else ""
    return f"{better} is better.{faults}"


TIES = "Two places are tied where the 95% interval of their paired difference includes zero."


def markdown(board: Leaderboard) -> str:
    from tabulate import tabulate

    def escaped(text: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", text)

    def cell_text(column: Column, cell: Cell) -> str:
        is_ours = column.is_numeric or column.key == "ties"
        text = cell.text if is_ours else escaped(cell.text)
        return f"[{text}]({quote(cell.link, safe='/:#%=&?+,;@~')})" if cell.link else text

    parts = [f"# {escaped(inert(board.title))}", summary(board)]
    for table in board.tables:
        shown_columns = columns(table)
        rows = zip(*([cell_text(c, cell) for cell in c.cells] for c in shown_columns), strict=True)
        headers = [escaped(each.header) for each in shown_columns]
        body = tabulate(list(rows), headers, "github", disable_numparse=True)
        title = escaped(heading(table))
        parts += [f"## {title}", escaped(caption(table)), body if table.rows else "No entries yet."]
    return "\n\n".join([*parts, TIES]) + "\n"


def bars(table: Table) -> list[list[float]]:
    """Each row's interval and value, in percent of a scale that one far outlier can't flatten."""
    marks = [
        [*r.interval, r.value] if r.interval and r.value is not None else [] for r in table.rows
    ]
    every = [value for each in marks for value in each]
    scale = math.log if every and max(every) > 20 * min(every) > 0 else float
    low, high = scale(min(every, default=0)), scale(max(every, default=0))
    return [[round(100 * (scale(v) - low) / (high - low or 1), 1) for v in each] for each in marks]


def page(board: Leaderboard) -> str:
    """One HTML file, which loads nothing and may run only its own sorting script."""
    from jinja2 import Environment, StrictUndefined

    template, style, script = (
        (_PAGE / name).read_text("utf-8") for name in ("page.html", "page.css", "sorting.js")
    )
    engine = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return engine.from_string(template).render(
        board=board,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        ties=TIES,
        **{
            each.__name__: each for each in (bars, caption, columns, heading, inert, shown, summary)
        },
    )
