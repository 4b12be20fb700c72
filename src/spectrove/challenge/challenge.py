"""`Challenge`: hosting and entering a blind challenge from Python."""

import dataclasses
import json
import os
from collections.abc import Mapping, Sequence
from datetime import date
from numbers import Real
from pathlib import Path
from typing import Any, Self

import msgspec

from spectrove.benchmark import Benchmark
from spectrove.challenge import closing, creating, evaluating, permissions, submitting
from spectrove.challenge.inbox import Team, invite, team_id
from spectrove.challenge.leaderboard import LEADERBOARD, Leaderboard
from spectrove.challenge.metadata import model_card, parse_metadata, read_metadata
from spectrove.challenge.rules import ChallengeTerms, format_time, now, parse_time
from spectrove.challenge.status import ChallengeStatus, status
from spectrove.challenge.storage import ChallengeStorage
from spectrove.contracts.lookup import ContractLike, find_contract
from spectrove.datasets.context import Context, RootLike
from spectrove.datasets.schema import check_name
from spectrove.documents import convert
from spectrove.errors import (
    InputError,
    as_address,
    as_names,
    check_types,
    checks_arguments,
    whole_number,
)
from spectrove.io.addresses import Location, StorageOptions, public_url
from spectrove.io.file_hash import file_hash
from spectrove.io.files import check_free, suffix
from spectrove.io.roots import open_file, root_at


class Invitation(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str
    """What stands for the team in paths and policies."""
    token: str = ""
    """Empty if it was written to a file."""

    def __str__(self) -> str:
        return self.token or "Send the token's file to the team, by a private way."


class Challenge:
    """A blind challenge, for its organiser, a team or anyone else. `create` starts a new one.

    Args:
        root: Its public root, at any fsspec URL.
        storage_options: Passed to fsspec, for the root and for places on the same service.
        **places: `private_root`, which only the organiser has, and others as for `Benchmark`.

    >>> import spectrove
    >>> cup = Challenge.create("ch4-ndir-v1", "cup", "cup", inbox="inbox", deadline="30d")
    >>> token = cup.invite("Night Owls").token
    >>> spectrove.Benchmark("cup-ch4-ndir-v1", "cup").write_baseline("physics", "owls.csv")
    >>> about = dict.fromkeys(["name", "authors", "affiliations", "description"], "Owls")
    >>> about["email"] = "owls@example.org"
    >>> sent = Challenge("cup").submit("ch4-ndir-v1", "owls.csv", token, about)
    >>> cup.evaluate().entries[0].status
    'scored'
    >>> leaderboard = cup.close(early=True)
    >>> Challenge("cup").verify(sent.receipt).ok
    True
    """

    def __init__(
        self, root: RootLike = None, storage_options: StorageOptions = None, **places: Any
    ) -> None:
        self.context = Context.at(root, storage_options, **places)

    def __repr__(self) -> str:
        return f"Challenge({self.context.root.url!r})"

    @classmethod
    @checks_arguments
    def create(
        cls,
        contracts: ContractLike | Sequence[ContractLike],
        name: str,
        root: RootLike = None,
        storage_options: StorageOptions = None,
        *,
        inbox: Location,
        deadline: str | date,
        corrections: str | date | None = None,
        title: str = "",
        tries: int | None = None,
        models: int = 1,
        subset: float = 0.3,
        weights: Mapping[str, float] | None = None,
        require_code: bool = False,
        require_model_hash: bool = False,
        source: Location | None = None,
        source_private_root: Location | None = None,
        **places: Any,
    ) -> Self:
        """Register contracts, hide their test truth, score their baselines, and open a challenge.

        Args:
            contracts: One or a list, each given as for `Benchmark`.
            name: The challenge's. A contract that gets a secret test split becomes `NAME-CONTRACT`.
            root, storage_options, **places: As for the class.
            inbox: Where teams send entries: a folder or an `s3://` address.
            deadline: A datetime, a date (its end) or text such as `2031-03-01` or `30d`, in UTC.
            corrections: Until when entries may be corrected: a time, or a span after the deadline.
            title: The leaderboard's heading.
            tries: Scored entries for each team and contract, in place of `max_test_evaluations`.
            models: How many named models a team may enter.
            subset: The share of the test set that is scored until the close.
            weights: By name, each contract's weight in the overall ranking.
            require_code: Entries must link to their code.
            require_model_hash: Entries must name their model by its hash.
            source: The root with your own contracts and datasets, if it is not `root`.
            source_private_root: Where their gated truth is.
        """
        check_types(str | date, "a datetime or text", deadline=deadline)
        check_types(str | date | None, "a datetime or text", corrections=corrections)
        check_types(Real, "a number between 0 and 1", subset=subset)
        context = origin = Context.at(root, storage_options, **places)
        if (end := parse_time(deadline, now())) <= now():
            raise InputError(f"The deadline, {format_time(end)}, has passed. Give a later one.")
        terms = {
            "name": check_name(name),
            "title": title,
            "inbox": root_at(inbox).url,
            "deadline": end,
            "corrections_until": parse_time(corrections, end) if corrections else None,
            "models": whole_number("models", models, 1),
            "subset": float(subset),
            "require_code": require_code,
            "require_model_hash": require_model_hash,
        }
        if source or source_private_root:
            url = source or context.root.url
            own = Context.at(url, context.options_for(url), private_root=source_private_root)
            origin = dataclasses.replace(context, root=own.root)
        listed: Any = contracts if isinstance(contracts, list | tuple) else [contracts]
        found = [find_contract(contract, origin) for contract in listed]
        if origin.side_files:  # Other side files than the pinned ones make other contracts.
            found = [Benchmark(contract, origin).prepared() for contract in found]
        shares = convert(weights or {}, dict[str, float], "weights")
        tries = None if tries is None else whole_number("tries", tries, 1)
        rules = convert(terms, ChallengeTerms, "The options")
        creating.prepare(rules, found, context, origin, shares, tries)
        creating.open_to_teams(name, context)
        return cls(context)

    @checks_arguments
    def invite(
        self,
        team: str,
        *,
        token_file: Location | None = None,
        replace: bool = False,
        users: Sequence[str] | str = (),
    ) -> Invitation:
        """Enrol a team, and return its `token`, which is given only once and kept nowhere.

        Args:
            team: Its name, which the leaderboard shows.
            token_file: A new local file, which gets the token in place of the result.
            replace: Give an invited team a new token, which ends its earlier one.
            users: The team's Unix accounts, for an inbox on a shared disk.
        """
        storage = ChallengeStorage.open_as_organiser(self.context)
        file = Path(token_file) if token_file else None
        if file and (file.exists() or not os.access(file.parent, os.W_OK)):
            raise InputError(f"{file} exists, or can't be written. Choose another name.")
        token = invite(storage, team, as_names("users", users), again=replace)
        if file:
            file.touch(0o600, exist_ok=False)
            file.write_text(f"{token}\n")
        return Invitation(team_id(team), "" if file else token)

    @checks_arguments
    def policy(self, team: str | None = None, *, inbox: Location | None = None) -> dict[str, Any]:
        """The S3 policy for a team's user or, with no `team`, for the organiser's.

        Before the challenge is created, name its `inbox`.
        """
        root = self.context.root
        url = os.fspath(inbox or ChallengeStorage.open(self.context).rules.terms.inbox)
        if team:
            return permissions.s3_policy(root.url, url, team=team_id(team))
        return permissions.s3_policy(root.url, url, private=root.private.url)

    @checks_arguments
    def submit(
        self,
        contract: str,
        predictions: Location,
        token: str,
        metadata: Mapping[str, Any] | Location = "metadata.json",
        *,
        tracks: Mapping[str, Location] | None = None,
        model_file: Location | None = None,
    ) -> submitting.SentEntry:
        """Check predictions, and send them to the inbox. Keep the result's `receipt`.

        Args:
            contract: The name of one of the challenge's contracts.
            predictions: A file or Zarr store, which is published at the close.
            token: The team's.
            metadata: The keys of a `metadata.json`, or such a file.
            tracks: The predictions for held-out tracks, by name.
            model_file: The model's file or folder, of which only the hash is sent.
        """
        check_types(Mapping | str | os.PathLike, "a dict or a file", metadata=metadata)
        given = {**(tracks or {}), "test": predictions}
        files = {split: as_address("predictions", url) for split, url in given.items()}
        team = Team.of_token(ChallengeStorage.open(self.context), token)
        options_for = self.context.options_for
        if isinstance(metadata, Mapping):
            about = parse_metadata(json.dumps(dict(metadata), default=str).encode(), "metadata")
        else:
            about = read_metadata(metadata, options_for(metadata))
        model_hash = file_hash(model_file, options_for(model_file)) if model_file else None
        return submitting.submit(team, contract, files, model_card(about, model_hash), about.email)

    def evaluate(self) -> evaluating.EvaluationRound:
        """Score the new entries, and update the leaderboard. Any number may run at once.

        Returns:
            The `entries` that got a verdict, and those that stay `undecided` for the next round.
        """
        return evaluating.evaluate(ChallengeStorage.open_as_organiser(self.context))

    @checks_arguments
    def status(self, token: str | None = None) -> ChallengeStatus:
        """The rules, with the entries of a `token`'s team or, for the organiser, of all."""
        storage = ChallengeStorage.open(self.context)
        return status(storage, None if token is None else Team.of_token(storage, token))

    @checks_arguments
    def leaderboard(self, out: Location | None = None, *, replace: bool = False) -> Leaderboard:
        """The published leaderboard, whose `tables` hold its rows.

        Args:
            out: Also write it to this `.html`, `.md` or `.json` file.
            replace: Overwrite that file.
        """
        board = Leaderboard.read(ChallengeStorage.open(self.context).public, LEADERBOARD)
        if out:
            content = board.files().get(f"leaderboard{suffix(out)}")
            if content is None:
                raise InputError(f"{public_url(out)} names no format. Use .html, .md or .json.")
            check_free(out, options := self.context.options_for(out), replace=replace)
            with open_file(out, "wb", options) as file:
                file.write(content)
        return board

    @checks_arguments
    def close(self, *, early: bool = False) -> Leaderboard:
        """Publish the seed, the truth and the entries for good, and return the final leaderboard.

        With `early`, do so although entries are still being taken.
        """
        return closing.close(ChallengeStorage.open_as_organiser(self.context), early=early)

    def verify(self, receipts: Sequence[str] | str = ()) -> closing.ChallengeVerification:
        """Check a closed challenge's data and every score, and that your `receipts` were scored.

        Returns:
            Whether all is `ok`, the `faults`, and the `challenge_hash` that was to be announced.
        """
        return closing.verify(ChallengeStorage.open(self.context), as_names("receipts", receipts))
