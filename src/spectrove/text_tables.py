"""Rows of cells as aligned text, Markdown or HTML."""

from collections.abc import Iterable, Sequence
from typing import Literal


def text_table(
    rows: Iterable[Sequence[object]],
    headers: Sequence[str] = (),
    style: Literal["simple", "github", "html"] = "simple",
) -> str:
    """A table whose cells are printed as they are, so format numbers first.

    >>> print(text_table([("ridge", "2.84")], ["model", "mae"]))
    model    mae
    -------  -----
    ridge    2.84
    """
    from tabulate import tabulate

    is_bare = style == "simple" and not headers
    return str(tabulate(rows, headers, "plain" if is_bare else style, disable_numparse=True))
