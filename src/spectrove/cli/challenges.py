"""`spectrove challenge`: the work of a `Challenge`."""

from __future__ import annotations

import functools
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

import spectrove
from spectrove.cli.command import Callback, Outcome, command
from spectrove.cli.options import named_values, tracks_option, with_context
from spectrove.errors import InputError

if TYPE_CHECKING:
    from spectrove.datasets.context import Context


@click.group("challenge")
def challenge_command() -> None:
    """Host or enter a blind challenge. Its public root is --root."""


def _printed(result: object, ok: bool = True) -> Outcome:
    return Outcome(result, result.__str__, ok)


def _with_token(function: Callback) -> Callback:
    @click.option("--token", envvar="SPECTROVE_TOKEN", help="Your team's [$SPECTROVE_TOKEN].")
    @click.option("--token-file", metavar="URL", help="A file with it, to keep it out of logs.")
    @functools.wraps(function)
    def run(*, token: str | None, token_file: str | None, **arguments: object) -> object:
        if token_file:
            from spectrove.io.roots import read_document  # `--help` does without these.
            from spectrove.io.text import read_text

            token = read_text(read_document(token_file), token_file)
        return function(token=token, **arguments)

    return run


@command("create", challenge_command)
@click.argument("name")
@click.argument("contracts", nargs=-1, required=True, metavar="CONTRACT ...")
@click.option("--inbox", required=True, metavar="URL", help="Where teams send entries.")
@click.option("--deadline", required=True, metavar="TIME", help="An ISO date or time, or 30d.")
@click.option("--corrections", metavar="TIME", help="Their end, or a span after the deadline.")
@click.option("--title", default="", help="The leaderboard's heading.")
@click.option("--tries", type=click.IntRange(1), help="Scored entries for each team and contract.")
@click.option("--models", type=click.IntRange(1), default=1, help="Models a team may enter [1].")
@click.option("--subset", default=0.3, help="The share of the test set scored until closing [0.3].")
@click.option(
    "--weight",
    multiple=True,
    metavar="CONTRACT=W",
    help="The weight of a contract in the overall ranking. Repeat it for each contract.",
)
@click.option("--require-code", is_flag=True, help="Entries must link to their code.")
@click.option("--require-model-hash", is_flag=True, help="Entries must give their model's hash.")
@click.option("--from", "source", metavar="URL", help="The root of your own datasets [--root].")
@click.option("--from-private-root", "source_private_root", metavar="URL", help="Its private root.")
@with_context(registry=True, side_files=True)
def create(weight: Sequence[str], context: Context, **options: Any) -> Outcome:
    """Register contracts, hide their test truth, and open a challenge."""
    options["weights"] = named_values(weight, "--weight")
    overview = spectrove.Challenge.create(root=context, **options).status()
    advice = "Announce that hash, and enrol teams with: spectrove challenge invite"
    return Outcome(overview, f"{overview}\n{advice}")


@command("invite", challenge_command)
@click.argument("team")
@click.option("--token-file", metavar="PATH", help="Write the token there, and don't print it.")
@click.option("--replace", is_flag=True, help="Give an invited team a new token.")
@click.option(
    "--user",
    "users",
    multiple=True,
    metavar="ACCOUNT",
    help="A Unix account of the team, for a local inbox [the first that submits]. Repeatable.",
)
@with_context()
def invite(context: Context, **options: Any) -> Outcome:
    """Enrol a team. Its token is given once, and is kept nowhere."""
    return _printed(spectrove.Challenge(context).invite(**options))


@command("policy", challenge_command)
@click.argument("team", required=False)
@click.option("--inbox", metavar="URL", help="The inbox, if the challenge is not yet created.")
@with_context()
def policy(context: Context, **options: Any) -> Outcome:
    """Print the S3 policy for a team's user, or with no TEAM for the organiser's."""
    document = spectrove.Challenge(context).policy(**options)
    return Outcome(document, json.dumps(document, indent=1))


@command("submit", challenge_command)
@click.argument("contract")
@click.argument("predictions")
@click.option("--metadata", default="metadata.json", metavar="URL", help="[metadata.json]")
@click.option("--model-file", metavar="URL", help="The model, of which only the hash is sent.")
@tracks_option
@_with_token
@with_context()
def submit(tracks: Sequence[str], context: Context, **options: Any) -> Outcome:
    """Check predictions, send them to a challenge's inbox, and get a receipt."""
    if options["token"] is None:
        raise InputError("Your team's token is missing. Pass --token-file, or set SPECTROVE_TOKEN.")
    options["tracks"] = named_values(tracks, "--track")
    return _printed(spectrove.Challenge(context).submit(**options))


@command("evaluate", challenge_command)
@with_context()
def evaluate(context: Context) -> Outcome:
    """Score the new entries, and update the leaderboard. Safe to run from cron."""
    done = spectrove.Challenge(context).evaluate()
    return _printed(done, ok=not done.undecided)


@command("status", challenge_command)
@_with_token
@with_context()
def status(token: str | None, context: Context) -> Outcome:
    """Show the rules; with a token that team's entries, and for the organiser all of them."""
    return _printed(spectrove.Challenge(context).status(token))


@command("leaderboard", challenge_command)
@click.option("--out", metavar="URL", help="Also write it to this .html, .md or .json file.")
@click.option("--replace", is_flag=True, help="Overwrite that file.")
@with_context()
def leaderboard(context: Context, **options: Any) -> Outcome:
    """Show a challenge's leaderboard."""
    return _printed(spectrove.Challenge(context).leaderboard(**options))


@command("close", challenge_command)
@click.option("--early", is_flag=True, help="Close before entries have ended.")
@with_context()
def close(early: bool, context: Context) -> Outcome:
    """Score the whole test set, and publish the seed, the truth and the entries."""
    return _printed(spectrove.Challenge(context).close(early=early))


@command("verify", challenge_command)
@click.argument("receipts", nargs=-1, metavar="[RECEIPT ...]")
@with_context(side_files=True)
def verify(receipts: Sequence[str], context: Context) -> Outcome:
    """Check a closed challenge's data and every score, and that your receipts were scored."""
    verification = spectrove.Challenge(context).verify(receipts)
    return _printed(verification, ok=verification.ok)


@command("rerun", challenge_command)
@click.argument("contract")
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND ...")
@click.option("--claimed", required=True, metavar="SCORE|REPORT", help="The primary score.")
@click.option("--tolerance", type=click.FloatRange(0), default=0.05, help="Beyond luck [0.05].")
@click.option("--timeout", type=click.FloatRange(0, min_open=True), help="In seconds.")
@click.option("--seed", help="That of an earlier rerun, to repeat it.")
@with_context(side_files=True)
def rerun(context: Context, **options: Any) -> Outcome:
    """Run your command on fresh splits of a simulated benchmark, and say whether a score holds.

    The command finds {contract} in {root}, and writes its test predictions to {out}.
    """
    result = spectrove.challenge.rerun(root=context, **options)
    return _printed(result, ok=result.holds)
