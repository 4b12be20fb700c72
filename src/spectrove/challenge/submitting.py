"""A team's side: checking an entry as the organiser will, and sending it."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np

from spectrove.challenge.entries import MAX_FILES, Entry, EntryManifest, scratch_folder
from spectrove.challenge.inbox import INBOX_MARK, Team
from spectrove.challenge.ledger import judge
from spectrove.challenge.metadata import ModelCard
from spectrove.challenge.rules import now
from spectrove.challenge.scores import size_limits
from spectrove.challenge.storage import RESULTS
from spectrove.errors import InputError
from spectrove.io import files
from spectrove.io.addresses import StorageOptions, public_url
from spectrove.io.roots import root_at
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
    team: Team, contract_name: str, predictions: Mapping[str, str], card: ModelCard, email: str
) -> SentEntry:
    """Check an entry, and put it in the inbox. `predictions` gives the files by split."""
    storage, context = team.storage, team.storage.context
    if storage.public.exists(RESULTS):
        raise InputError(f"{storage.rules.terms.name} is closed. Use: spectrove score")
    if storage.inbox.is_local and not storage.inbox.exists(INBOX_MARK):
        # Or the folder would be made here, and the entry get a receipt and reach nobody.
        raise InputError(
            f"The inbox is the folder {storage.inbox}, which this machine does not have. Submit "
            "from one that shares the organiser's disk."
        )
    contract = storage.contracts[name := storage.rules.of_contract(contract_name).contract]
    limits, names = size_limits(contract, predictions, context), {}
    with scratch_folder() as folder:
        for split, url in predictions.items():
            check_predictions(contract, url, split, context)
            copy = _copy(url, context.options_for(url), folder / split, limits[split])
            if _holds_text(copy, email, public_url(url)):
                raise InputError(
                    f"{public_url(url)} holds your e-mail address, and predictions are published "
                    "at the close. Take the address out."
                )
            names[split] = copy.name
        entry = Entry.of_files(
            folder, team.id, challenge=storage.hash, contract=name, model=card, predictions=names
        )
        warning = _check_rules(team, entry.manifest)
        team.send(entry, email)
    return SentEntry(entry.receipt, warning)


def _copy(url: str, options: StorageOptions, stem: Path, limit: int) -> Path:
    """Copy predictions to where they can't change, under a name that tells only their format."""
    if not files.is_zarr(url, options):
        with files.local_file(url, options, limit) as file:
            extension = files.suffix(url) if files.suffix(url) in _SUFFIXES else ""
            return shutil.copyfile(file.path, Path(f"{stem}{extension}"))
    store, folder = root_at(url, options), Path(f"{stem}.zarr")
    sizes = store.sizes()
    files.check_size(sum(sizes.values()), limit, store.url)
    if len(sizes) > MAX_FILES:
        raise InputError(f"{store} has over {MAX_FILES:,} files. Write it in larger chunks.")
    for key in sizes:
        with store.open(key) as source, root_at(folder).writing(key) as copy:
            shutil.copyfileobj(source, copy)
    return folder


def _check_rules(team: Team, entry: EntryManifest) -> str:
    """Refuse an entry that is sure to be refused, and return a warning if it only may be."""
    rules, decided = team.storage.rules, team.replies()
    likely = list(decided)
    for verdict, other, _ in team.waiting(decided):
        with suppress(InputError):
            status = other and judge(rules, likely, other.manifest, verdict.received)
            likely.append(msgspec.structs.replace(verdict, status=status))
    try:
        judge(rules, likely, entry, now())
    except InputError as refusal:
        with suppress(InputError):
            judge(rules, decided, entry, now())
            return f"If your waiting entries are scored, this one will be refused: {refusal}"
        raise
    return ""


def _holds_text(path: Path, text: str, origin: str) -> bool:
    """Whether a file or Zarr folder holds `text`, in any case, as UTF-8, -16 or -32."""
    wanted, tail = text.encode().lower(), b""
    with files.readable(origin, "predictions"):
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
    elif (kind := files.LocalFile(path, "").kind) in files.COMPRESSIONS:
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
