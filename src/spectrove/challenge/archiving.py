"""Copying a closed challenge to another root, where it can be verified as well."""

from spectrove.catalogs.delivery import list_contents
from spectrove.catalogs.index import contract_key
from spectrove.catalogs.mirroring import copy_stores
from spectrove.challenge import stored
from spectrove.challenge.entries import CLAIM, copy_files
from spectrove.challenge.judging import accepted
from spectrove.challenge.leaderboard import RENDERINGS
from spectrove.challenge.results import Results
from spectrove.challenge.venue import RESULTS, RULES, Venue, entry_key, report_key
from spectrove.datasets.reader import StoredDataset
from spectrove.errors import InputError
from spectrove.io.roots import Root


def publish_entries(venue: Venue, results: Results, source: Root, destination: Root) -> None:
    """Copy the truth of the blind splits, and the accepted entries that `source` holds."""
    contracts = venue.contracts.values()
    names = {name for contract in contracts for name in contract.datasets(*contract.test_splits)}
    splits = [StoredDataset(venue.public, name) for name in sorted(names)]
    copy_stores(
        [split.truth for split in splits if split.public.manifest.truth_digest], destination
    )
    list_contents(destination)
    for receipt, claim in accepted(results.verdicts):
        key = entry_key(receipt)
        copy_files(claim.files, source, key, destination, key)
        destination.write(f"{key}/{CLAIM}", source.read(f"{key}/{CLAIM}"))


def copy_challenge(source: Root, destination: Root) -> list[str]:
    """Add a root's challenge, if any, to a mirror of its datasets. Returns notes for the user."""
    if (rules := source.read_if_present(RULES)) is None:
        return []
    venue = Venue.of(source, rules)
    name = venue.challenge.terms.name
    if (content := source.read_if_present(RESULTS)) is None:
        return [f"The challenge {name} is left out until it is closed."]
    if destination.read_if_present(RULES) not in (None, rules):
        raise InputError(f"{destination} holds another challenge than {name}. Name another root.")
    if destination.read_if_present(RESULTS) != content:
        results = stored.decode(content, Results, f"{source}/{RESULTS}")
        for key in map(contract_key, venue.contracts):
            destination.write(key, source.read(key))
        publish_entries(venue, results, source, destination)
        reports = [report_key(receipt) for receipt, _ in accepted(results.verdicts)]
        # The results go last, as they say that the copy is whole.
        for key in [*reports, *RENDERINGS, RULES, RESULTS]:
            destination.write(key, source.read(key))
    return [f"The challenge {name} is closed, so it is copied whole, its gated truth included."]
