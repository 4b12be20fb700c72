"""The `spectrove challenge` commands that need no private root."""

import functools
from collections.abc import Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

import click

from spectrove.cli.command import Callback, Outcome, command
from spectrove.cli.options import lines_option, named_values, tracks_option, with_root
from spectrove.errors import InputError
from spectrove.text_tables import text_table

if TYPE_CHECKING:
    from spectrove.challenge.board import Leaderboard
    from spectrove.challenge.status import EntryStatus, Overview
    from spectrove.io.roots import Root


def _with_token(function: Callback) -> Callback:
    @click.option("--token", envvar="SPECTROVE_TOKEN", help="Your team's [$SPECTROVE_TOKEN].")
    @click.option(
        "--token-file", metavar="URL", help="A file with it, which no shell history keeps."
    )
    @functools.wraps(function)
    def run(*, token: str | None, token_file: str | None, **arguments: object) -> object:
        if token_file:
            from spectrove.io.roots import read_document

            # Windows' shell saves UTF-16, whose other bytes are all zero.
            token = read_document(token_file).replace(b"\0", b"").decode("latin-1")
        return function(token=token, **arguments)

    return run


@command("submit")
@click.argument("contract")
@click.argument("predictions")
@click.option("--metadata", default="metadata.json", metavar="URL", help="[metadata.json]")
@click.option("--model-file", metavar="URL", help="The model, of which only the hash is sent.")
@tracks_option
@_with_token
@with_root
def submit(
    contract: str,
    predictions: str,
    metadata: str,
    model_file: str | None,
    tracks: Sequence[str],
    token: str | None,
    root: "Root",
) -> Outcome:
    """Check predictions, send them to a challenge's inbox, and get a receipt."""
    from spectrove.challenge import submitting
    from spectrove.challenge.metadata import read_metadata
    from spectrove.challenge.teams import Token
    from spectrove.challenge.venue import Venue
    from spectrove.scoring.verification import model_hash

    if token is None:
        raise InputError("Your team's token is missing. Pass --token-file, or set SPECTROVE_TOKEN.")
    venue = Venue.visited(root)
    sent = submitting.submit(
        venue,
        Token.checked(token, venue),
        contract,
        named_values(tracks, "--track") | {"test": predictions},
        read_metadata(metadata),
        model_hash(model_file) if model_file else None,
    )
    advice = sent.warning or "Keep it. For the verdict, run: spectrove challenge status"
    return Outcome(sent, f"Receipt: {sent.receipt}\n{advice}")


@command("status")
@_with_token
@with_root
def status(token: str | None, root: "Root") -> Outcome:
    """Show the rules; with a token that team's entries, and for the organiser all of them."""
    from spectrove.challenge.status import status
    from spectrove.challenge.teams import Token
    from spectrove.challenge.venue import Venue

    venue = Venue.visited(root)
    overview = status(venue, None if token is None else Token.checked(token, venue))
    return Outcome(overview, lambda: overview_text(overview))


@command("leaderboard")
@click.option("--out", metavar="URL", help="Also write it to this .html, .md or .json file.")
@click.option("--replace", is_flag=True, help="Overwrite that file.")
@with_root
def leaderboard(out: str | None, replace: bool, root: "Root") -> Outcome:
    """Show a challenge's leaderboard."""
    from spectrove.challenge import stored
    from spectrove.challenge.board import Leaderboard
    from spectrove.challenge.leaderboard import JSON, RENDERINGS
    from spectrove.challenge.venue import Venue
    from spectrove.io.files import check_free, suffix
    from spectrove.io.roots import open_file, public_url

    board = stored.read(Venue.visited(root).public, JSON, Leaderboard)
    if out:
        render = {PurePath(key).suffix: each for key, each in RENDERINGS.items()}.get(suffix(out))
        if render is None:
            raise InputError(f"{public_url(out)} names no format. End it in .html, .md or .json.")
        check_free(out, None, replace=replace)
        with open_file(out, "wb") as file:
            file.write(render(board))
    return Outcome(board, lambda: board_text(board))


@command("verify")
@click.argument("receipts", nargs=-1, metavar="[RECEIPT ...]")
@lines_option
@with_root
def verify(receipts: Sequence[str], lines: Sequence[str], root: "Root") -> Outcome:
    """Check a closed challenge's data and every score, and that your receipts were scored."""
    from spectrove.challenge import verifying
    from spectrove.challenge.rendering import inert
    from spectrove.challenge.venue import Venue

    found = verifying.verify(Venue.visited(root), receipts, lines)
    passed = f"The data, all {found.entries} entries and the leaderboard follow from the rules."
    lines_shown = [*map(inert, found.faults or [passed]), f"Rules: {found.challenge_hash}"]
    return Outcome(found, "\n".join(lines_shown), found.ok)


def entries_text(entries: Sequence["EntryStatus"]) -> str:
    from spectrove.challenge.rendering import inert
    from spectrove.scoring.display import number

    def outcome(entry: "EntryStatus") -> str:
        primary = list(entry.mark.scores.items())[:1] if entry.mark else []
        return inert(entry.reason) + "".join(f"{key} {number(value)}" for key, value in primary)

    return text_table(
        (e.receipt, e.contract, inert(e.model), e.status, outcome(e)) for e in entries
    )


def overview_text(overview: "Overview") -> str:
    from spectrove.challenge.rendering import inert
    from spectrove.challenge.rules import shown

    terms = overview.terms
    needs = ["a link to code"] * terms.require_code + ["a model hash"] * terms.require_model_hash
    facts = [
        ("challenge", f"{terms.name}: {overview.phase}"),
        ("deadline", shown(terms.deadline)),
        ("corrections", shown(terms.corrections_until) if terms.corrections_until else "none"),
        *(
            ("contract", f"{each.contract} (tries: {each.tries}, weight: {each.weight:.3g})")
            for each in overview.contracts
        ),
        ("models a team", terms.models),
        ("entries need", " and ".join(["metadata.json", *needs])),
        ("hash of the rules", overview.challenge_hash),
    ]
    parts = [text_table(facts)]
    for team in overview.teams:
        who = inert(" ".join([team.name or "Your team", *team.emails]))
        left = ", ".join(f"{count} for {name}" for name, count in team.tries_left.items())
        parts += [f"\n{who}. Tries left: {left}", entries_text(team.entries) or "No entries."]
    return "\n".join(parts)


def board_text(board: "Leaderboard") -> str:
    from spectrove.challenge import rendering

    parts = [f"{rendering.inert(board.title)}. {rendering.summary(board)}"]
    for each in board.tables:
        columns = rendering.columns(each)
        rows = zip(*([cell.text for cell in column.cells] for column in columns), strict=True)
        body = text_table(rows, [rendering.inert(column.header) for column in columns])
        parts.append(f"{rendering.heading(each)}. {rendering.caption(each)}\n{body}")
    return "\n\n".join(parts)
