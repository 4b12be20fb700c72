"""Rows of cells as aligned text, Markdown or HTML.

Importing a library for this would add a tenth to the time of `spectrove score`.
"""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import zip_longest
from typing import Literal


def text_table(
    rows: Iterable[Sequence[object]],
    headers: Sequence[str] = (),
    style: Literal["simple", "github", "html"] = "simple",
) -> str:
    """A table whose cells are printed as they are, so format numbers first.

    HTML is escaped here. Markdown (`github`) is for the caller to escape.

    >>> print(text_table([("ridge", "2.84")], ["model", "mae"]))
    model  mae
    -----  ----
    ridge  2.84
    """
    body = [["" if cell is None else str(cell) for cell in row] for row in rows]
    if style == "html":
        tagged = [("th", list(headers)), *(("td", row) for row in body)]
        cells = ("".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) for tag, row in tagged)
        return f"<table>{''.join(f'<tr>{row}</tr>' for row in cells if row)}</table>"
    # A cell of several lines goes on in the lines below it.
    split = ([cell.split("\n") for cell in row] for row in body)
    lines = [line for row in split for line in zip_longest(*row, fillvalue="")]
    widths = [max(map(len, column)) for column in zip_longest(headers, *lines, fillvalue="")]
    if headers:
        lines[:0] = [tuple(headers), tuple("-" * width for width in widths)]
    padded = (map(str.ljust, line, widths) for line in lines)
    if style == "github":
        return "\n".join(f"| {' | '.join(line)} |" for line in padded)
    return "\n".join("  ".join(line).rstrip() for line in padded)
