"""`spectrove challenge`: the organiser's commands. Those for everyone are in `entering`."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from spectrove.cli import entering
from spectrove.cli.command import Outcome, command
from spectrove.cli.options import lines_option, named_values, registry_option, with_root
from spectrove.errors import InputError

if TYPE_CHECKING:
    from spectrove.contracts.contract import BenchmarkContract
    from spectrove.io.roots import Root


@click.group("challenge")
def challenge_command() -> None:
    """Host or enter a blind challenge. Its public root is --root."""


for _each in (entering.submit, entering.status, entering.leaderboard, entering.verify):
    challenge_command.add_command(_each)


@command("create", challenge_command)
@click.argument("name")
@click.argument("contracts", nargs=-1, required=True, metavar="CONTRACT ...")
@click.option("--inbox", required=True, metavar="URL", help="Where teams send entries.")
@click.option("--deadline", required=True, metavar="TIME", help="An ISO date or time, or 30d.")
@click.option("--corrections", metavar="TIME", help="Their end, or a span after the deadline.")
@click.option("--title", default="", help="The leaderboard's heading.")
@click.option("--tries", type=click.IntRange(1), help="In place of max_test_evaluations.")
@click.option("--models", type=click.IntRange(1), default=1, help="Named models a team [1].")
@click.option(
    "--subset",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.3,
    help="The share of the test set that is scored until the close [0.3].",
)
@click.option("--weight", "weights", multiple=True, metavar="CONTRACT=W", help="One for each.")
@click.option("--require-code", is_flag=True, help="Entries must link to their code.")
@click.option("--require-model-hash", is_flag=True, help="And the same one for T1 and T3.")
@click.option("--from", "source", metavar="URL", help="The root of your own datasets [--root].")
@click.option("--from-private-root", metavar="URL", help="Where their gated truth is.")
@registry_option
@lines_option
@with_root
def create(
    name: str,
    contracts: Sequence[str],
    inbox: str,
    deadline: str,
    corrections: str | None,
    tries: int | None,
    weights: Sequence[str],
    source: str | None,
    from_private_root: str | None,
    registry: str | None,
    lines: Sequence[str],
    root: "Root",
    **choices: object,
) -> Outcome:
    """Register contracts, hide their test truth, and open a challenge."""
    from spectrove.benchmark import Benchmark
    from spectrove.challenge import creating
    from spectrove.challenge.blinding import Origin
    from spectrove.challenge.rules import Terms, now, parse_moment
    from spectrove.challenge.status import status
    from spectrove.contracts.lookup import find_contract
    from spectrove.contracts.registry import Registry
    from spectrove.datasets.context import Context
    from spectrove.datasets.schema import check_name
    from spectrove.documents import convert
    from spectrove.io.roots import Root

    end = parse_moment(deadline, now())
    choices |= {"name": check_name(name), "inbox": Root.at(inbox).url, "deadline": end}
    choices["corrections_until"] = parse_moment(corrections, end) if corrections else None
    own = Root.at(source, private=from_private_root) if source else root
    found = [find_contract(each, Context.at(own, registry=registry)) for each in contracts]
    shares = convert(named_values(weights, "--weight"), dict[str, float], "--weight")
    venue = creating.create(
        convert(choices, Terms, "The options"),
        [Benchmark(each, own, lines=lines).prepared() for each in found] if lines else found,
        root,
        Origin(own, lines),
        Registry.of(Context.at(root, registry=registry)),
        weights=shares,
        tries=tries,
    )
    overview = status(venue)
    advice = "Announce that hash, and enrol teams with: spectrove challenge invite"
    return Outcome(overview, f"{entering.overview_text(overview)}\n{advice}")


@command("invite", challenge_command)
@click.argument("team")
@click.option("--token-file", type=Path, help="Write the token there, and don't print it.")
@click.option("--replace", is_flag=True, help="Give an invited team a new token.")
@click.option(
    "--user",
    "users",
    multiple=True,
    metavar="ACCOUNT",
    help="A Unix account of the team, for a local inbox [the first that submits]. Repeatable.",
)
@with_root
def invite(
    team: str, token_file: Path | None, replace: bool, users: Sequence[str], root: "Root"
) -> Outcome:
    """Enrol a team. Its token is given once, and is kept nowhere."""
    from spectrove.challenge import teams
    from spectrove.challenge.venue import Venue
    from spectrove.io.roots import open_file

    venue = Venue.hosted(root)
    if token_file and (token_file.exists() or not os.access(token_file.parent, os.W_OK)):
        raise InputError(f"{token_file} exists, or can't be written. Choose another name.")
    token = teams.invite(venue, team, replace=replace, users=users)
    document = {"id": teams.team_id(team)}
    if token_file is None:
        return Outcome(document | {"token": token}, token)
    token_file.touch(0o600, exist_ok=False)
    with open_file(token_file, "wb") as file:
        file.write(f"{token}\n".encode())
    return Outcome(document, f"Send {token_file} to the team, by a private way.")


@command("policy", challenge_command)
@click.argument("team", required=False)
@click.option("--inbox", metavar="URL", help="For the organiser's policy.")
@with_root
def policy(team: str | None, inbox: str | None, root: "Root") -> Outcome:
    """Print the S3 policy for a team's user, or with no TEAM for the organiser's."""
    from spectrove.challenge import policies, stored
    from spectrove.challenge.teams import team_id
    from spectrove.challenge.venue import Venue

    inbox = inbox or Venue.visited(root).challenge.terms.inbox
    if team:
        document = policies.team_policy(root.url, inbox, team_id(team))
    else:
        document = policies.organiser_policy(root.url, inbox, root.private.url)
    return Outcome(document, stored.encode(document).decode().rstrip())


@command("evaluate", challenge_command)
@with_root
def evaluate(root: "Root") -> Outcome:
    """Score the new entries, and update the leaderboard. Safe to run from cron."""
    from spectrove.challenge import evaluating
    from spectrove.challenge.rendering import inert
    from spectrove.challenge.status import entry_status
    from spectrove.challenge.venue import Venue

    done = evaluating.evaluate(Venue.hosted(root))
    entries = [entry_status(each) for each in done.verdicts]
    lines = [entering.entries_text(entries) or "No new entries.", *done.notes]
    lines += [f"{receipt} waits: {inert(why)}" for receipt, why in done.undecided.items()]
    document = {"entries": entries, "undecided": done.undecided, "notes": done.notes}
    return Outcome(document, "\n".join(lines), ok=not done.undecided)


@command("close", challenge_command)
@click.option("--early", is_flag=True, help="Close before entries have ended.")
@with_root
def close(early: bool, root: "Root") -> Outcome:
    """Score the whole test set, and publish the seed, the truth and the entries."""
    from spectrove.challenge import closing
    from spectrove.challenge.venue import Venue

    board = closing.close(Venue.hosted(root), early=early)
    return Outcome(board, lambda: entering.board_text(board))


@command("rerun", challenge_command)
@click.argument("contract")
@click.argument("words", nargs=-1, required=True, metavar="-- COMMAND ...")
@click.option("--claimed", required=True, metavar="SCORE|REPORT", help="The primary score.")
@click.option(
    "--tolerance", type=click.FloatRange(0), default=0.05, help="Allowed beyond luck [0.05]."
)
@click.option("--timeout", type=click.FloatRange(0, min_open=True), help="In seconds.")
@click.option("--seed", help="That of an earlier rerun, to repeat it.")
@lines_option
@with_root
def rerun(
    contract: str,
    words: Sequence[str],
    claimed: str,
    tolerance: float,
    timeout: float | None,
    seed: str | None,
    lines: Sequence[str],
    root: "Root",
) -> Outcome:
    """Run your command on fresh splits of a gas contract, and say whether a score holds.

    The command finds {contract} in {root}, and writes its test predictions to {out}.
    """
    from spectrove.challenge import rerunning
    from spectrove.challenge.blinding import Origin
    from spectrove.challenge.seeds import Seed
    from spectrove.contracts.lookup import find_contract
    from spectrove.scoring.display import number, span

    rules = find_contract(contract, root)
    found = rerunning.rerun(
        rules,
        _claimed(claimed, rules),
        words,
        Origin(root, lines),
        seed=Seed(seed) if seed else None,
        tolerance=tolerance,
        timeout=timeout,
    )
    detail = found.reason or (
        f"Fresh data gives {number(found.value)} ({span(found.interval)}), and the worst that "
        f"the claim allows is {number(found.worst_allowed)}."
    )
    verdict = "holds" if found.holds else "does not hold"
    text = f"The claimed {found.metric} of {number(found.claimed)} {verdict}. {detail}"
    return Outcome(found, f"{text}\nSeed: {found.seed}", ok=found.holds)


def _claimed(text: str, contract: "BenchmarkContract") -> float:
    from spectrove.io.roots import public_url
    from spectrove.scoring.report import Report

    metric = contract.primary.key
    try:
        value: object = float(text)
    except ValueError:
        report = Report.from_json(text)
        # A challenge's contract is called NAME-CONTRACT.
        if report.split != "test" or not f"-{report.contract}".endswith(f"-{contract.name}"):
            raise InputError(
                f"{public_url(text)} is a report on the {report.split} split of {report.contract}. "
                f"Give one on the test split of {contract.name}, or a number."
            ) from None
        value = report.scores.get(metric)
    if not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise InputError(f"{public_url(text)} gives no {metric}. Give a number from 0 up.")
    return value
