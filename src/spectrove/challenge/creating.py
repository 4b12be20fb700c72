"""Starting a challenge. It opens with the last write, so an unfinished start can be redone."""

import itertools
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from spectrove.audit.soundness import check_datasets
from spectrove.baselines.running import fit
from spectrove.catalogs.delivery import list_contents
from spectrove.catalogs.index import contract_key
from spectrove.challenge import blinding, dropbox, stored
from spectrove.challenge.blinding import Origin
from spectrove.challenge.entries import Model, receipt_of
from spectrove.challenge.evaluating import keep
from spectrove.challenge.exposure import refuse_exposed
from spectrove.challenge.leaderboard import publish
from spectrove.challenge.ledger import LEDGER, Ledger, Record, Verdict
from spectrove.challenge.marking import handiest_format, score
from spectrove.challenge.rules import Challenge, Contest, Draw, Terms, now, shown
from spectrove.challenge.seeds import Seed
from spectrove.challenge.submitting import claim_of
from spectrove.challenge.venue import INBOX_MARK, RULES, SEED, Venue
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.lookup import find_contract, keep_contract
from spectrove.contracts.registry import Registry
from spectrove.datasets.context import Context
from spectrove.datasets.reader import StoredDataset
from spectrove.errors import GatedError, InputError
from spectrove.io.roots import Root
from spectrove.scoring.ranking import checked_weights, default_weights


def create(
    terms: Terms,
    contracts: Sequence[BenchmarkContract],
    public: Root,
    origin: Origin,
    registry: Registry,
    *,
    weights: Mapping[str, float] | None = None,
    tries: int | None = None,
) -> Venue:
    """Register the contracts, hide their truth, score their baselines, and open the challenge."""
    names = [each.name for each in contracts]
    if public.exists(RULES):
        raise InputError(f"{public} holds a challenge already. Give each its own roots.")
    if content := public.private.read_if_present(RULES):
        return _resumed(terms, public, content)
    _check_terms(terms, contracts, tries)
    shares = checked_weights(weights, names) if weights else default_weights(names)
    draws = {each.name: blinding.draws_of(each, origin, terms.name) for each in contracts}
    contracts = [blinding.without_test_scores(contract) for contract in contracts]
    unbuilt = _check_data(contracts, draws, origin, public, registry)
    _check_places(public, inbox := Root.at(terms.inbox))
    seed = _secret_seed(public.private)
    _occupy(inbox, seed)
    dropbox.set_up(inbox)
    for each in contracts:
        if each.is_pinned:
            registry.register(each)

    drawn, blind = [name for name in names if draws[name]], {}
    for each in contracts:
        made = each
        if draws[each.name]:
            made = blinding.redrawn(each, terms.name, each.test_splits, drawn)
        blind[each.name] = blinding.furnish(made, draws[each.name], seed, origin, public)
        if each.name in unbuilt:
            check_datasets(blind[each.name], public)
        registry.register(blind[each.name])
        keep_contract(blind[each.name], public)
    entered = {each.name for each in blind.values()}
    contests = tuple(
        Contest(
            contract=each.name,
            hash=each.content_hash(),
            based_on=name,
            tries=tries or each.max_test_evaluations,
            weight=shares[name],
            same_model_as=other if (other := each.submission.same_model_as) in entered else None,
        )
        for name, each in blind.items()
    )
    every: dict[str, Draw] = {name: one for each in draws.values() for name, one in each.items()}
    content = stored.encode(
        Challenge(format=1, terms=terms, contests=contests, draws=every, commitment=seed.commitment)
    )
    _enter_baselines(Venue.of(public, content), origin)
    public.private.create(RULES, content)
    return _resumed(terms, public, public.private.read(RULES))


def _resumed(terms: Terms, public: Root, content: bytes) -> Venue:
    """Open a challenge whose private part is complete."""
    venue = Venue.of(public, content)
    first = contract_key(venue.challenge.contests[0].contract)
    if venue.challenge.terms.name != terms.name or not public.exists(first):
        raise InputError(
            f"{public.private} belongs to the challenge {venue.challenge.terms.name}. Give each "
            "its own roots."
        )
    publish(venue, Ledger(public.private))
    list_contents(public)
    public.create(RULES, content)
    return venue


def _check_terms(terms: Terms, contracts: Sequence[BenchmarkContract], tries: int | None) -> None:
    if terms.deadline <= now():
        raise InputError(f"The deadline, {shown(terms.deadline)}, has passed. Give a later one.")
    if terms.end < terms.deadline:
        raise InputError(f"Corrections would end before the deadline, at {shown(terms.end)}.")
    if len({each.name for each in contracts}) < len(contracts):
        raise InputError("A contract is named twice. Name each once.")
    for each in contracts:
        if (allowed := tries or each.max_test_evaluations) < terms.models:
            raise InputError(
                f"{each.name} allows a team {allowed} scored entries, too few for {terms.models} "
                f"models. Pass --tries {terms.models}, or more."
            )


def _check_data(
    contracts: Sequence[BenchmarkContract],
    draws: Mapping[str, Mapping[str, Draw]],
    origin: Origin,
    public: Root,
    registry: Registry,
) -> set[str]:
    """Refuse unsound splits and open labels. Returns the contracts that await shipped datasets."""
    unbuilt, names = set(), set()
    for contract in contracts:
        if all(Context(origin.root).has(name) for name in contract.datasets()):
            check_datasets(contract, origin.root)
        else:
            unbuilt.add(contract.name)
        drawn = {draw.like for draw in draws[contract.name].values()}
        names |= {*contract.datasets(), *_teaching_datasets(contract, contracts, origin)} - drawn
    published = [
        StoredDataset(origin.root, name) for name in names if Context(origin.root).has(name)
    ]
    for contract in contracts:
        if not draws[contract.name]:
            refuse_exposed(contract, origin.root, public, registry, published)
    return unbuilt


def _teaching_datasets(
    contract: BenchmarkContract, entered: Iterable[BenchmarkContract], origin: Origin
) -> list[str]:
    """The open splits of the contract whose model this one takes, if that one is not entered."""
    other = contract.submission.same_model_as
    if not other or other in {fellow.name for fellow in entered}:
        return []
    teacher = find_contract(other, origin.root)
    return [
        name
        for split in teacher.parts.keys() & {"train", "val"}
        for name in teacher.datasets(split)
    ]


def _check_places(public: Root, inbox: Root) -> None:
    places = {"public root": public, "inbox": inbox, "private root": public.private}
    for inner, outer in itertools.permutations(places, 2):
        if places[inner].is_within(places[outer]):
            raise InputError(f"The {inner} lies in the {outer}, {places[outer]}. Keep them apart.")
    for name in ("private root", "inbox"):
        if places[name].makes_commits:
            raise InputError(f"The {name} needs exclusive writes. Use a folder or s3://.")
    # A local inbox must let other accounts in: `dropbox` sets its permissions.
    for name in ["private root"] if inbox.is_local else ["private root", "inbox"]:
        try:
            places[name].make_private(public)
        except GatedError as error:
            named = str(error).replace(f"read {places[name]}", f"read the {name}, {places[name]}")
            raise GatedError(named) from error
        places[name].check_exclusive_writes()


def _secret_seed(private: Root) -> Seed:
    private.create(SEED, Seed.fresh().digits.encode())
    return Seed(private.read(SEED).decode())


def _occupy(inbox: Root, seed: Seed) -> None:
    """Teams would take another challenge's verdicts in the inbox for their own."""
    mark = f"The inbox of the challenge whose seed has the hash {seed.commitment}\n".encode()
    if not inbox.create(INBOX_MARK, mark) and inbox.read(INBOX_MARK) != mark:
        raise InputError(f"{inbox} is another challenge's inbox. Name a new one, or empty it.")


def _enter_baselines(venue: Venue, origin: Origin) -> None:
    """Each mandatory baseline is an entry of no team, so it is ranked and verified as any other."""
    venue.private.remove(LEDGER)  # Only an unfinished start can have left one.
    ledger = Ledger(venue.private)
    for contract in venue.contracts.values():
        for name in _teaching_datasets(contract, venue.contracts.values(), origin):
            origin.place(name, venue.public)
        for baseline in contract.baselines:
            fitted = fit(baseline.name, contract, Context.at(venue.public, lines=origin.lines))
            ending = handiest_format(contract, venue.public)
            names = {split: split + ending for split in contract.test_splits}
            with TemporaryDirectory(prefix="spectrove-") as scratch:
                for split, name in names.items():
                    fitted.write(Path(scratch, "files", name), split)
                staged, model = Root.at(scratch), Model(name=baseline.name)
                claim = claim_of(venue, "", contract.name, model, names, staged)
                content = stored.encode(claim)
                scored = score(venue, venue.seed, claim, Path(scratch, "files"))
                keep(venue, claim, content, staged)
            if scored.is_all:
                warnings.warn(
                    f"The test set of {contract.name} has too few series or blocks to score a part "
                    "of it, so its scores stay hidden until the close.",
                    stacklevel=1,
                )
            mark, draws = scored.before_close(contract)
            verdict = Verdict(
                format=1,
                receipt=receipt_of(content),
                team="",
                received=now(),
                status="scored",
                claim=claim,
                mark=mark,
            )
            ledger.append(Record(format=1, verdict=verdict, draws=draws))
