"""An entry's files. Its receipt is the hash of its manifest, which holds the hash of each file."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

import msgspec

from spectrove.challenge.metadata import ModelCard
from spectrove.challenge.rules import Moment, now, sha256
from spectrove.challenge.storage import ChallengeStorage
from spectrove.datasets.manifest import Hash
from spectrove.datasets.schema import Name
from spectrove.documents import Document
from spectrove.errors import InputError
from spectrove.io.file_hash import file_hash
from spectrove.io.roots import Root, file_at, in_parallel
from spectrove.progress import progress

MANIFEST = "claim.json"
MAX_FILES = 20_000
RECEIPT = re.compile(r"[0-9a-f]{32}")

_PIECE_BYTES = 16 << 20
_MAX_PATH_BYTES = 200
_SEGMENT = re.compile(r"(?!\.+\Z)[\w.+=-]+")


class EntryFile(Document, frozen=True, kw_only=True):
    size: Annotated[int, msgspec.Meta(ge=0)]
    sha256: Hash


class EntryManifest(Document, frozen=True, kw_only=True):
    """Who entered which model for which contract, with which files. It is public from the close."""

    format: Literal[1]
    challenge: Hash
    team: Annotated[str, msgspec.Meta(max_length=16)]
    """Empty for a baseline."""
    contract: Name
    model: ModelCard
    predictions: Annotated[dict[Name, str], msgspec.Meta(min_length=1, max_length=100)]
    """By split, the name of a file or of a Zarr folder."""
    files: Annotated[dict[str, EntryFile], msgspec.Meta(max_length=MAX_FILES)]
    sent: Moment | None = None
    """By the team's own clock, so it only orders entries that arrive in the same second."""

    def __post_init__(self) -> None:
        for path in (*self.files, *self.predictions.values()):
            plain = all(map(_SEGMENT.fullmatch, path.split("/")))
            if not plain or len(path.encode()) > _MAX_PATH_BYTES or path.split("/")[0] == MANIFEST:
                raise ValueError(f"the path {path!r:.80} is not a plain one within the entry")
        tops = {path.partition("/")[0] for path in self.files}
        folders = {str(parent) for path in self.files for parent in PurePosixPath(path).parents}
        if tops != set(self.predictions.values()) or folders & self.files.keys():
            raise ValueError("its files are not those of its predictions")

    def size(self, split: str) -> int:
        name = self.predictions[split]
        return sum(file.size for path, file in self.files.items() if path.split("/")[0] == name)


def receipt_of(manifest: bytes) -> str:
    return sha256(manifest)[:32]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="spectrove-") as folder:
        yield Path(folder)


def describe_entry(
    storage: ChallengeStorage,
    team: str,
    contract: str,
    model: ModelCard,
    predictions: dict[str, str],
    folder: Path,
) -> EntryManifest:
    """The manifest of the files in a local folder. `predictions` gives their names by split."""
    files = {
        path: EntryFile(size=size, sha256=file_hash(folder / path))
        for path, size in sorted(Root.at(folder).sizes().items())
    }
    try:
        return EntryManifest(
            format=1,
            challenge=storage.hash,
            team=team,
            contract=contract,
            model=model,
            predictions=predictions,
            files=files,
            sent=now() if team else None,
        )
    except ValueError as error:
        raise InputError(f"The predictions can't be sent: {error}. Rename that file.") from error


def store_entry(entry: EntryManifest, content: bytes, folder: Path, root: Root, key: str) -> None:
    """Copy an entry from a local folder to a root, followed by `content`, its manifest's bytes."""
    copy_files(entry, *file_at(folder), root, key)
    root.write(f"{key}/{MANIFEST}", content)


@contextmanager
def local_copy(entry: EntryManifest, root: Root, key: str) -> Iterator[Path]:
    """A temporary folder with an entry's files, which nobody else can change."""
    with scratch_folder() as folder:
        copy_files(entry, root, key, *file_at(folder))
        yield folder


def copy_files(entry: EntryManifest, source: Root, key: str, target: Root, to_key: str) -> None:
    """Copy an entry's files. One that differs from the manifest is refused, and never appears."""

    def copy(path: str) -> None:
        file, hasher = entry.files[path], hashlib.sha256()
        with target.writing(f"{to_key}/{path}") as copied:
            # Only as much is read as was signed for, however long the file is.
            for start in range(0, file.size, _PIECE_BYTES):
                piece = source.read(f"{key}/{path}", start, min(start + _PIECE_BYTES, file.size))
                hasher.update(piece)
                advance(copied.write(piece))
                if len(piece) < _PIECE_BYTES:
                    break
            if hasher.hexdigest() != file.sha256:
                raise _changed(path)

    with progress("copy", sum(file.size for file in entry.files.values()), "B") as advance:
        in_parallel(copy, list(entry.files), target if source.is_local else source)


def check_sizes(entry: EntryManifest, root: Root, folder: str) -> None:
    """Refuse files that are absent or of another size than signed for, without opening any."""
    sizes = root.sizes(folder)
    for path, file in entry.files.items():
        if sizes.get(f"{folder}/{path}") != file.size:
            raise _changed(path)


def _changed(path: str) -> InputError:
    return InputError(
        f"{path} is not the file that was signed: it is missing, truncated or changed. Submit it "
        "again."
    )
