"""Starting a challenge. It opens with the last write, so an unfinished start can be redone."""

import itertools
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path

from spectrove.audit.exposure import refuse_exposure_in_any_file
from spectrove.audit.split_checks import check_datasets
from spectrove.baselines.running import fit
from spectrove.catalogs.index import contract_key, list_contents
from spectrove.challenge import blinding
from spectrove.challenge.entries import Entry, scratch_folder
from spectrove.challenge.inbox import INBOX_MARK
from spectrove.challenge.ledger import LEDGER, EntryVerdict, Ledger, LedgerRecord
from spectrove.challenge.metadata import ModelCard
from spectrove.challenge.permissions import DropBox
from spectrove.challenge.rules import ChallengeTerms, ContractRules, Rules, SecretSeed, now
from spectrove.challenge.scores import default_extension, score
from spectrove.challenge.standings import publish_leaderboard
from spectrove.challenge.storage import RULES, SEED, ChallengeStorage, entry_key
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.lookup import find_contract, keep_contract
from spectrove.contracts.registry import Registry
from spectrove.datasets.context import Context
from spectrove.errors import GatedError, InputError
from spectrove.io.roots import Root, root_at
from spectrove.scoring.ranking import checked_weights, default_weights


def prepare(
    terms: ChallengeTerms,
    contracts: list[BenchmarkContract],
    context: Context,
    origin: Context,
    weights: Mapping[str, float],
    tries: int | None,
) -> None:
    """Check everything, then write the data, the baselines' entries and the private rules."""
    if context.root.exists(RULES):
        raise InputError(f"{context.root} holds a challenge already. Give each its own roots.")
    if context.root.private.exists(RULES):
        return
    names, registry = [contract.name for contract in contracts], Registry.of(context)
    if not 0 < len(names) == len(set(names)):
        raise InputError(f"The contracts are {names}. Name at least one, and each only once.")
    allowed = {contract.name: tries or contract.max_test_evaluations for contract in contracts}
    if allowed[fewest := min(names, key=allowed.__getitem__)] < terms.models:
        raise InputError(
            f"{fewest} allows a team {allowed[fewest]} scored entries, too few for "
            f"{terms.models} models. Pass --tries {terms.models}, or more."
        )
    shares = checked_weights(weights, names) if weights else default_weights(names)
    secret = {c.name: blinding.secret_splits(c, origin, terms.name) for c in contracts}
    contracts = [blinding.without_test_scores(contract) for contract in contracts]
    replaced = {name: {split.like for split in secret[name].values()} for name in names}
    _check_data(contracts, replaced, origin, context)
    seed = _set_up_places(context.root, root_at(terms.inbox, context.options_for(terms.inbox)))
    for contract in contracts:
        if contract.is_pinned:
            registry.register(contract)

    redrawn, contests = [name for name in names if secret[name]], []
    entered = {f"{terms.name}-{name}" if name in redrawn else name for name in names}
    for name, contract in zip(names, contracts, strict=True):
        if name in redrawn:
            contract = blinding.with_new_splits(contract, terms.name, contract.test_splits, redrawn)
        blind = blinding.publish(contract, secret[name], seed, origin, context)
        check_datasets(blind, context)  # Shipped ones may have been built only now.
        registry.register(blind)
        keep_contract(blind, context.root)
        same = other if (other := blind.submission.same_model_as) in entered else None
        contests.append(
            ContractRules(blind.name, blind.content_hash(), name, allowed[name], shares[name], same)
        )
    draws = {name: split for splits in secret.values() for name, split in splits.items()}
    rules = Rules(terms, tuple(contests), draws, seed.commitment).to_json()
    _enter_baselines(ChallengeStorage(context, rules), origin)
    context.root.private.create(RULES, rules)


def open_to_teams(name: str, context: Context) -> None:
    """Publish the leaderboard and then the rules of a prepared challenge."""
    public, rules = context.root, context.root.private.read(RULES)
    storage = ChallengeStorage(context, rules)
    prepared, first = storage.rules.terms.name, storage.rules.contests[0].contract
    if prepared != name or not public.exists(contract_key(first)):
        raise InputError(
            f"{public.private} belongs to the challenge {prepared}. Give each its own roots."
        )
    publish_leaderboard(storage, Ledger(public.private))
    list_contents(public)
    public.create(RULES, rules)


def _check_data(
    contracts: list[BenchmarkContract], replaced: dict[str, set[str]], origin: Context, to: Context
) -> None:
    """Refuse unsound splits and open labels. `replaced` are each contract's redrawn datasets."""
    published = set()
    for contract in contracts:
        if all(map(origin.has, contract.datasets())):
            check_datasets(contract, origin)
        used = [*contract.datasets(), *_borrowed_datasets(contract, replaced, origin)]
        published |= set(filter(origin.has, used)) - replaced[contract.name]
    for contract in contracts:
        if not replaced[contract.name]:
            refuse_exposure_in_any_file(contract, origin, to, sorted(published))


def _borrowed_datasets(
    contract: BenchmarkContract, entered: Collection[str], origin: Context
) -> list[str]:
    """The open splits of the contract whose model this one takes, if that one is not entered."""
    name = contract.submission.same_model_as
    if not name or name in entered:
        return []
    other = find_contract(name, origin)
    splits = other.parts.keys() & {"train", "val"}
    return [dataset for split in splits for dataset in other.datasets(split)]


def _set_up_places(public: Root, inbox: Root) -> SecretSeed:
    """Check the three places, close two of them to others, and return the seed that is kept."""
    places = {"public root": public, "inbox": inbox, "private root": public.private}
    for inner, outer in itertools.permutations(places, 2):
        if places[inner].is_within(places[outer]):
            raise InputError(f"The {inner} lies in the {outer}, {places[outer]}. Keep them apart.")
    for name in ("private root", "inbox"):
        if places[name].makes_commits:
            raise InputError(f"The {name} needs exclusive writes. Use a folder or s3://.")
    # A local inbox must let other accounts in: it gets its permissions below.
    for name in ["private root"] if inbox.is_local else ["private root", "inbox"]:
        try:
            places[name].make_private(public)
        except GatedError as error:
            named = str(error).replace(f"read {places[name]}", f"read the {name}, {places[name]}")
            raise GatedError(named) from error
        places[name].check_exclusive_writes()
    public.private.create(SEED, SecretSeed().digits.encode())
    seed = SecretSeed(public.private.read(SEED).decode())
    # Teams would take another challenge's verdicts in the inbox for their own.
    mark = f"The inbox of the challenge whose seed has the hash {seed.commitment}\n".encode()
    if not inbox.create(INBOX_MARK, mark) and inbox.read(INBOX_MARK) != mark:
        raise InputError(f"{inbox} is another challenge's inbox. Name a new one, or empty it.")
    if inbox.is_local:
        DropBox(Path(inbox.url)).set_up()
    return seed


def _enter_baselines(storage: ChallengeStorage, origin: Context) -> None:
    """Each mandatory baseline is an entry of no team, so it is ranked and verified as any other."""
    storage.private.remove(LEDGER)  # Only an unfinished start can have left one.
    ledger, context = Ledger(storage.private), storage.context
    for contract in storage.contracts.values():
        for name in _borrowed_datasets(contract, storage.contracts, origin):
            blinding.publish_dataset(name, origin, storage.public)
        for baseline in contract.baselines:
            fitted, card = fit(baseline.name, contract, context), ModelCard(name=baseline.name)
            extension = default_extension(contract, context)
            names = {split: split + extension for split in contract.test_splits}
            with scratch_folder() as folder:
                for split, name in names.items():
                    fitted.write(folder / name, split)
                about = {"challenge": storage.hash, "contract": contract.name, "model": card}
                entry = Entry.of_files(folder, "", predictions=names, **about)
                scored = score(storage, entry)
                entry.copy_to(storage.private, entry_key(entry.receipt))
            if scored.subset_is_whole:
                warnings.warn(
                    f"The test set of {contract.name} has too few series or blocks to score a part "
                    "of it, so its scores stay hidden until the close.",
                    stacklevel=1,
                )
            mark, draws = scored.shown
            verdict = EntryVerdict(entry.receipt, "", now(), "scored", entry.manifest, mark=mark)
            ledger.append(LedgerRecord(verdict=verdict, draws=draws))
