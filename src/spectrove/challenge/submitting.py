"""A team's side: sending an entry, and reading what became of it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from spectrove.challenge import dropbox, entries, inbox, stored, texts
from spectrove.challenge.entries import CLAIM, MAX_FILES, Claim, File, Model, Seal
from spectrove.challenge.judging import judge
from spectrove.challenge.ledger import Verdict
from spectrove.challenge.marking import size_limits
from spectrove.challenge.metadata import EntryMetadata
from spectrove.challenge.rules import now
from spectrove.challenge.teams import Token
from spectrove.challenge.venue import INBOX_MARK, RESULTS, Venue
from spectrove.documents import convert
from spectrove.errors import InputError
from spectrove.io.files import check_size, is_zarr, local_file, suffix
from spectrove.io.roots import Location, Root, public_url
from spectrove.scoring.scorer import check_predictions

_SUFFIXES = (".csv", ".csv.gz", ".parquet", ".nc", ".h5")
_NAMES_A_PAGE = re.compile(r"(id|p|a|at|ref|path|tab|version|\w+Id)=[^@]*")


@dataclass(frozen=True)
class Sent:
    receipt: str
    warning: str = ""


def model_of(metadata: EntryMetadata, model_hash: str | None) -> Model:
    """What may be published of `metadata`."""
    stated = msgspec.structs.asdict(metadata) | {"code": _link(metadata.url or "")}
    fields = {
        key: ", ".join(value) if isinstance(value, tuple) else value
        for key, value in stated.items()
        if key in Model.__struct_fields__ and value is not None
    }
    public = {
        k: entries.without_addresses(v) if isinstance(v, str) else v for k, v in fields.items()
    }
    return convert(public | {"hash": model_hash}, Model, "metadata.json")


def _link(url: str) -> str:
    """Without credentials, but with a query that only says which page is meant.

    >>> _link("https://me:secret@example.org/forum?id=7&token=secret")
    'https://example.org/forum?id=7'
    """
    query = url.partition("?")[2].split("&")
    kept = "&".join(each for each in query if _NAMES_A_PAGE.fullmatch(each))
    return public_url(url) + f"?{kept}" * bool(kept)


def submit(
    venue: Venue,
    token: Token,
    contract_name: str,
    predictions: Mapping[str, Location],
    metadata: EntryMetadata,
    model_hash: str | None = None,
) -> Sent:
    """Check an entry as the organiser will, and put it in the inbox. `predictions` is by split."""
    if venue.public.exists(RESULTS):
        raise InputError(f"{venue.challenge.terms.name} is closed. Use: spectrove score")
    if venue.inbox.is_local and not venue.inbox.exists(INBOX_MARK):
        # Or the folder would be made here, and the entry get a receipt and reach nobody.
        raise InputError(
            f"The inbox is the folder {venue.inbox}, which this machine does not have. Submit "
            "from one that shares the organiser's disk."
        )
    contract = venue.contracts[venue.challenge.contest(contract_name).contract]
    limits, email = size_limits(contract, predictions, venue.public), metadata.email
    model = model_of(metadata, model_hash)
    for split, url in predictions.items():
        check_predictions(contract, url, split, venue.public)
    with TemporaryDirectory(prefix="spectrove-") as scratch:
        staged = Root.at(scratch)
        names = {
            split: _stage(url, split, Path(scratch, "files"), limits[split], email)
            for split, url in predictions.items()
        }
        claim = claim_of(venue, token.team, contract.name, model, names, staged)
        dropbox.check_owner(venue.inbox, token.team)
        warning = _foresee(venue, token, claim)
        content = stored.encode(claim)
        receipt = entries.receipt_of(content)
        folder = inbox.folder(token.team, receipt)
        dropbox.make_entries_folder(venue.inbox, token.team)
        entries.copy_files(claim.files, staged, "files", venue.inbox, folder)
    venue.inbox.write(f"{folder}/{CLAIM}", content)
    seal = Seal(format=1, email=email, signature=entries.signature(token.key, receipt, email))
    venue.inbox.write(inbox.seal_key(token.team, receipt), stored.encode(seal))
    return Sent(receipt, warning)


def claim_of(
    venue: Venue, team: str, contract: str, model: Model, names: dict[str, str], staged: Root
) -> Claim:
    """The claim for what lies in the folder `files` of `staged`."""
    files: dict[str, File] = {
        key.removeprefix("files/"): entries.measured(staged, key, size)
        for key, size in sorted(staged.sizes("files").items())
    }
    try:
        return Claim(
            format=1,
            challenge=venue.hash,
            team=team,
            contract=contract,
            model=model,
            predictions=names,
            files=files,
            sent=now() if team else None,
        )
    except ValueError as error:
        raise InputError(f"The predictions can't be sent: {error}. Rename that file.") from error


def _stage(url: Location, split: str, folder: Path, limit: int, email: str) -> str:
    """Copy a split's predictions into `folder`, where they can't change, and return their name."""
    ending = ".zarr" if is_zarr(url) else suffix(url) if suffix(url) in _SUFFIXES else ""
    name = split + ending
    for source, key, path, size in _files(url, limit):
        with Root.at(folder).writing(name + path) as copy:
            copy.writelines(entries.pieces(source, key, size))
    if texts.holds(folder / name, email, public_url(url)):
        raise InputError(
            f"{public_url(url)} holds your e-mail address, and predictions are published at the "
            "close. Take the address out."
        )
    return name


def _files(url: Location, limit: int) -> Iterator[tuple[Root, str, str, int]]:
    """Each file's folder, key, path below the predictions' name, and size."""
    if not is_zarr(url):
        with local_file(url, None, limit) as file:
            yield Root.at(file.path.parent), file.path.name, "", file.path.stat().st_size
        return
    store = Root.at(url)
    sizes = store.sizes()
    check_size(sum(sizes.values()), limit, store.url)
    if len(sizes) > MAX_FILES:
        raise InputError(f"{store} has over {MAX_FILES:,} files. Write it in larger chunks.")
    yield from ((store, key, f"/{key}", size) for key, size in sizes.items())


def _foresee(venue: Venue, token: Token, claim: Claim) -> str:
    """Refuse an entry that is sure to be refused, and warn of one that only may be."""
    decided = inbox.replies(venue.inbox, token.team)
    likely = list(decided)
    for receipt, other in waiting(venue, token, decided):
        with suppress(InputError):
            received = inbox.arrival(venue.inbox, token.team, receipt)
            status = judge(venue.challenge, likely, other, received)
            likely.append(
                Verdict(
                    format=1,
                    receipt=receipt,
                    team=token.team,
                    received=received,
                    status=status,
                    claim=other,
                )
            )
    try:
        judge(venue.challenge, likely, claim, now())
    except InputError as refusal:
        try:
            judge(venue.challenge, decided, claim, now())
        except InputError:
            raise refusal from None
        return f"If your waiting entries are scored, this one will be refused: {refusal}"
    return ""


def waiting(venue: Venue, token: Token, decided: list[Verdict]) -> list[tuple[str, Claim]]:
    """The team's entries that have no verdict yet, oldest first."""
    found = []
    for receipt in set(inbox.sealed(venue.inbox, token.team)) - {v.receipt for v in decided}:
        with suppress(InputError):
            found.append((receipt, inbox.signed(venue, token.team, token.key, receipt).claim))
    return sorted(found, key=lambda each: each[1].sent or now())
