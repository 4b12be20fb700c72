"""Starting a challenge. It opens with the last write, so an unfinished start can be redone."""

import itertools
import warnings
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from spectrove.audit.exposure import refuse_exposure_in_any_file
from spectrove.audit.split_checks import check_datasets
from spectrove.baselines.running import fit
from spectrove.catalogs.index import contract_key, list_contents
from spectrove.challenge import blinding, permissions
from spectrove.challenge.entries import describe_entry, receipt_of, scratch_folder, store_entry
from spectrove.challenge.ledger import LEDGER, Ledger, LedgerRecord, new_verdict
from spectrove.challenge.metadata import ModelCard
from spectrove.challenge.rules import (
    ChallengeTerms,
    ContractRules,
    Rules,
    SecretSeed,
    SecretSplit,
    format_time,
    now,
)
from spectrove.challenge.scores import default_extension, score
from spectrove.challenge.standings import publish_leaderboard
from spectrove.challenge.storage import (
    INBOX_MARK,
    RULES,
    SEED,
    ChallengeStorage,
    entry_key,
    to_json,
)
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.lookup import find_contract, keep_contract
from spectrove.contracts.registry import Registry
from spectrove.datasets.context import Context
from spectrove.errors import GatedError, InputError
from spectrove.io.roots import Root
from spectrove.scoring.ranking import checked_weights, default_weights


def create(
    terms: ChallengeTerms,
    contracts: Sequence[BenchmarkContract],
    context: Context,
    origin: Context,
    weights: Mapping[str, float],
    tries: int | None,
) -> None:
    """Register the contracts, hide their truth, score their baselines, and open the challenge."""
    public = context.root
    if public.exists(RULES):
        raise InputError(f"{public} holds a challenge already. Give each its own roots.")
    if not public.private.exists(RULES):
        _prepare(terms, contracts, context, origin, weights, tries)
    content = public.private.read(RULES)
    storage = ChallengeStorage.with_rules(context, content)
    first = contract_key(storage.rules.contests[0].contract)
    if storage.rules.terms.name != terms.name or not public.exists(first):
        raise InputError(
            f"{public.private} belongs to the challenge {storage.rules.terms.name}. Give each its "
            "own roots."
        )
    publish_leaderboard(storage, Ledger(public.private))
    list_contents(public)
    public.create(RULES, content)


def _prepare(
    terms: ChallengeTerms,
    contracts: Sequence[BenchmarkContract],
    context: Context,
    origin: Context,
    weights: Mapping[str, float],
    tries: int | None,
) -> None:
    """Check everything, then write the data, the baselines' entries and the private rules."""
    _check_terms(terms, contracts, tries)
    names, registry = [contract.name for contract in contracts], Registry.of(context)
    shares = checked_weights(weights, names) if weights else default_weights(names)
    secret = {c.name: blinding.secret_splits(c, origin, terms.name) for c in contracts}
    contracts = [blinding.without_test_scores(contract) for contract in contracts]
    unbuilt = _check_data(contracts, secret, origin, context)
    seed = _set_up_places(context.root, Root.at(terms.inbox, context.options_for(terms.inbox)))
    for contract in contracts:
        if contract.is_pinned:
            registry.register(contract)

    redrawn, blind = [name for name in names if secret[name]], {}
    for name, contract in zip(names, contracts, strict=True):
        made = contract
        if name in redrawn:
            made = blinding.with_new_splits(contract, terms.name, contract.test_splits, redrawn)
        blind[name] = blinding.publish_datasets(made, secret[name], seed, origin, context)
        if name in unbuilt:
            check_datasets(blind[name], context)
        registry.register(blind[name])
        keep_contract(blind[name], context.root)
    entered = {contract.name for contract in blind.values()}
    contests = tuple(
        ContractRules(
            contract=contract.name,
            hash=contract.content_hash(),
            based_on=name,
            tries=tries or contract.max_test_evaluations,
            weight=shares[name],
            same_model_as=same if (same := contract.submission.same_model_as) in entered else None,
        )
        for name, contract in blind.items()
    )
    draws = {name: split for splits in secret.values() for name, split in splits.items()}
    rules = Rules(format=1, terms=terms, contests=contests, draws=draws, commitment=seed.commitment)
    _enter_baselines(ChallengeStorage.with_rules(context, to_json(rules)), origin)
    context.root.private.create(RULES, to_json(rules))


def _check_terms(
    terms: ChallengeTerms, contracts: Sequence[BenchmarkContract], tries: int | None
) -> None:
    if terms.deadline <= now():
        raise InputError(
            f"The deadline, {format_time(terms.deadline)}, has passed. Give a later one."
        )
    if terms.end < terms.deadline:
        raise InputError(f"Corrections would end before the deadline, at {format_time(terms.end)}.")
    if len({contract.name for contract in contracts}) < len(contracts):
        raise InputError("A contract is named twice. Name each once.")
    for contract in contracts:
        if (allowed := tries or contract.max_test_evaluations) < terms.models:
            raise InputError(
                f"{contract.name} allows a team {allowed} scored entries, too few for "
                f"{terms.models} models. Pass --tries {terms.models}, or more."
            )


def _check_data(
    contracts: Sequence[BenchmarkContract],
    secret: Mapping[str, Mapping[str, SecretSplit]],
    origin: Context,
    context: Context,
) -> set[str]:
    """Refuse unsound splits and open labels. Returns the contracts that await shipped datasets."""
    unbuilt, published = set(), set()
    for contract in contracts:
        if all(map(origin.has, contract.datasets())):
            check_datasets(contract, origin)
        else:
            unbuilt.add(contract.name)
        borrowed = _borrowed_datasets(contract, [other.name for other in contracts], origin)
        replaced = {split.like for split in secret[contract.name].values()}
        published |= set(filter(origin.has, [*contract.datasets(), *borrowed])) - replaced
    for contract in contracts:
        if not secret[contract.name]:
            refuse_exposure_in_any_file(contract, origin, context, sorted(published))
    return unbuilt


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
    permissions.set_up_inbox(inbox)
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
                entry = describe_entry(storage, "", contract.name, card, names, folder)
                receipt = receipt_of(content := to_json(entry))
                scored = score(storage, storage.seed, entry, folder)
                store_entry(entry, content, folder, storage.private, entry_key(receipt))
            if scored.subset_is_whole:
                warnings.warn(
                    f"The test set of {contract.name} has too few series or blocks to score a part "
                    "of it, so its scores stay hidden until the close.",
                    stacklevel=1,
                )
            scores, draws = scored.before_close(contract)
            verdict = replace(new_verdict(receipt, "", now(), "scored", entry), mark=scores)
            ledger.append(LedgerRecord(format=1, verdict=verdict, draws=draws))
