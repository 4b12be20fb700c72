"""A team's side: checking an entry as the organiser will, and sending it."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np

from spectrove.challenge import inbox, permissions
from spectrove.challenge.entries import MAX_FILES, EntryManifest, describe_entry, scratch_folder
from spectrove.challenge.inbox import TeamToken
from spectrove.challenge.ledger import judge, new_verdict
from spectrove.challenge.metadata import ModelCard
from spectrove.challenge.rules import now
from spectrove.challenge.scores import size_limits
from spectrove.challenge.storage import INBOX_MARK, RESULTS, ChallengeStorage
from spectrove.errors import InputError
from spectrove.io.addresses import StorageOptions, public_url
from spectrove.io.files import (
    COMPRESSIONS,
    LocalFile,
    check_size,
    is_zarr,
    local_file,
    readable,
    suffix,
)
from spectrove.io.roots import Root
from spectrove.io.text import decompressed
from spectrove.scoring.scorer import check_predictions

_SUFFIXES = (".csv", ".csv.gz", ".parquet", ".nc", ".h5")
_PIECE_BYTES = 16 << 20
_NUMBERS = "biufcmM"


class SentEntry(msgspec.Struct, frozen=True):
    receipt: str
    warning: str = ""

    def __str__(self) -> str:
        advice = self.warning or "Keep it. For the verdict, run: spectrove challenge status"
        return f"Receipt: {self.receipt}\n{advice}"


def submit(
    storage: ChallengeStorage,
    token: TeamToken,
    contract_name: str,
    predictions: Mapping[str, str],
    card: ModelCard,
    email: str,
) -> SentEntry:
    """Check an entry, and put it in the inbox. `predictions` gives the files by split."""
    if storage.public.exists(RESULTS):
        raise InputError(f"{storage.rules.terms.name} is closed. Use: spectrove score")
    if storage.inbox.is_local and not storage.inbox.exists(INBOX_MARK):
        # Or the folder would be made here, and the entry get a receipt and reach nobody.
        raise InputError(
            f"The inbox is the folder {storage.inbox}, which this machine does not have. Submit "
            "from one that shares the organiser's disk."
        )
    contract = storage.contracts[storage.rules.of_contract(contract_name).contract]
    context, names = storage.context, {}
    limits = size_limits(contract, predictions, context)
    for split, url in predictions.items():
        check_predictions(contract, url, split, context)
    with scratch_folder() as folder:
        for split, url in predictions.items():
            copy = _copy(url, context.options_for(url), folder / split, limits[split])
            if _holds_text(copy, email, public_url(url)):
                raise InputError(
                    f"{public_url(url)} holds your e-mail address, and predictions are published "
                    "at the close. Take the address out."
                )
            names[split] = copy.name
        entry = describe_entry(storage, token.team, contract.name, card, names, folder)
        permissions.check_owner(storage.inbox, token.team)
        warning = _check_rules(storage, token, entry)
        return SentEntry(inbox.send(storage.inbox, token, entry, folder, email), warning)


def _copy(url: str, options: StorageOptions, stem: Path, limit: int) -> Path:
    """Copy predictions to where they can't change, under a name that tells only their format."""
    if not is_zarr(url, options):
        with local_file(url, options, limit) as file:
            extension = suffix(url) if suffix(url) in _SUFFIXES else ""
            return shutil.copyfile(file.path, Path(f"{stem}{extension}"))
    store, folder = Root.at(url, options), Path(f"{stem}.zarr")
    sizes = store.sizes()
    check_size(sum(sizes.values()), limit, store.url)
    if len(sizes) > MAX_FILES:
        raise InputError(f"{store} has over {MAX_FILES:,} files. Write it in larger chunks.")
    for key in sizes:
        with store.open(key) as source, Root.at(folder).writing(key) as copy:
            shutil.copyfileobj(source, copy)
    return folder


def _check_rules(storage: ChallengeStorage, token: TeamToken, entry: EntryManifest) -> str:
    """Refuse an entry that is sure to be refused, and return a warning if it only may be."""
    decided = inbox.read_replies(storage.inbox, token.team)
    likely = list(decided)
    for receipt, other in inbox.waiting_entries(storage, token, decided):
        with suppress(InputError):
            received = inbox.arrival_time(storage.inbox, token.team, receipt)
            status = judge(storage.rules, likely, other, received)
            likely.append(new_verdict(receipt, token.team, received, status, other))
    try:
        judge(storage.rules, likely, entry, now())
    except InputError as refusal:
        try:
            judge(storage.rules, decided, entry, now())
        except InputError:
            raise refusal from None
        return f"If your waiting entries are scored, this one will be refused: {refusal}"
    return ""


def _holds_text(path: Path, text: str, origin: str) -> bool:
    """Whether a file or Zarr folder holds `text`, in any case, as UTF-8, -16 or -32."""
    wanted, tail = text.encode().lower(), b""
    with readable(origin, "predictions"):
        for piece in _contents(path):
            if wanted in (tail := tail[-len(wanted) :] + piece.replace(b"\0", b"").lower()):
                return True
    return False


def _contents(path: Path) -> Iterator[bytes]:
    """The stored bytes, decompressed too, then the decoded values of all that is not a number."""
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        with file.open("rb") as stream:
            yield from _pieces(stream)
    if path.is_dir():
        import zarr

        members = zarr.open_group(path, mode="r").members(max_depth=None)
        yield from (_text_values(item) for _, item in members if isinstance(item, zarr.Array))
    elif (kind := LocalFile(path, "").kind) in COMPRESSIONS:
        with path.open("rb") as stream:
            yield from _pieces(decompressed(stream))
    elif kind == "parquet":
        import pyarrow.parquet as pq

        with pq.ParquetFile(path) as table:
            names = [column.path for column in table.schema if "BYTE" in column.physical_type]
            for batch in table.iter_batches(columns=names):
                yield str(batch.to_pydict()).encode()
    elif kind == "hdf5":
        import h5py

        with h5py.File(path) as hdf5:
            hdf5.visit((names := []).append)
            yield from (_text_values(hdf5[n]) for n in names if isinstance(hdf5[n], h5py.Dataset))


def _pieces(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(_PIECE_BYTES), b"")


def _text_values(array: Any) -> bytes:
    if array.dtype.kind in _NUMBERS:
        return b""
    values = np.asarray(array[...])
    return values.tobytes() if values.dtype.kind in "SU" else str(values.tolist()).encode()
