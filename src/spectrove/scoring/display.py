"""Laying out scores for a terminal or a notebook."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from spectrove.text_tables import text_table

Table = list[list[str]]
"""Its first row is the header."""


def number(value: float | None) -> str:
    """A score, to five digits.

    >>> number(2.84438788), number(0.0063124), number(None)
    ('2.8444', '0.0063124', '-')
    """
    return "-" if value is None else f"{value:.5g}"


def span(interval: tuple[float, float] | None) -> str:
    return " to ".join(map(number, interval)) if interval else ""


class Page(NamedTuple):
    """A title, some tables, and remarks below them."""

    title: str
    tables: Sequence[Table]
    remarks: Sequence[str]

    def text(self) -> str:
        tables = (text_table(rows, headers) for headers, *rows in self.tables)
        return "\n\n".join(filter(None, [self.title, *tables, "\n".join(self.remarks)]))

    def html(self) -> str:
        tables = "".join(text_table(rows, headers, "html") for headers, *rows in self.tables)
        remarks = "".join(f"<p>{escape(remark)}</p>" for remark in self.remarks)
        return f"<b>{escape(self.title)}</b>{tables}{remarks}"
