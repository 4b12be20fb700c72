"""`spectrove rank`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from spectrove.cli.command import Outcome, command
from spectrove.cli.options import named_values, with_root
from spectrove.errors import InputError
from spectrove.text_tables import text_table

if TYPE_CHECKING:
    from spectrove.io.roots import Root
    from spectrove.scoring.ranking import Ranking


@command("rank")
@click.argument("sources", nargs=-1, required=True, metavar="REPORT|FOLDER...")
@click.option(
    "--weight", "weights", multiple=True, metavar="CONTRACT=W", help="One for each contract."
)
@click.option(
    "--contracts",
    "family",
    metavar="PREFIX",
    help="Score a folder's files under PREFIX-a1 and so on [amlec if imported, else rtm].",
)
@with_root
def rank_command(
    sources: Sequence[str], weights: Sequence[str], family: str | None, root: "Root"
) -> Outcome:
    """Rank models by their reports, or by the predictions in a challenge folder."""
    from spectrove.api.rankings import rank

    try:
        shares = {name: float(each) for name, each in named_values(weights, "--weight").items()}
    except ValueError as error:
        raise InputError(f"--weight takes CONTRACT=NUMBER, not {' '.join(weights)}.") from error
    ranking = rank(sources, root, weights=shares, family=family)
    return Outcome(ranking, lambda: _text(ranking))


def _text(ranking: "Ranking") -> str:
    from spectrove.scoring.display import number

    rows = [
        (x.rank, x.model, *map(number, x.values.values()), f"{x.score:.3f}", number(x.runtime_s))
        for x in ranking.standings
    ]
    contracts = [f"{name} ({weight:.3g})" for name, weight in ranking.weights.items()]
    headers = ["rank", "model", *contracts, "score", "runtime, s"]
    return "\n".join([text_table(rows, headers), *ranking.notes])
