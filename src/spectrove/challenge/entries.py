"""An entry's files. Its receipt is the hash of its manifest, which holds the hash of each file."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Self

import msgspec

from spectrove.challenge.metadata import ModelCard
from spectrove.challenge.rules import JsonFile, Moment, now, sha256
from spectrove.datasets.manifest import Hash
from spectrove.datasets.schema import Name
from spectrove.documents import Document
from spectrove.errors import InputError
from spectrove.io.file_hash import file_hash
from spectrove.io.files import check_size
from spectrove.io.roots import Root, file_at, in_parallel, root_at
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


class EntryManifest(JsonFile, frozen=True, kw_only=True):
    """Who entered which model for which contract, with which files. It is public from the close."""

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


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="spectrove-") as folder:
        yield Path(folder)


@dataclass(frozen=True)
class Entry:
    """An entry's manifest, and the `folder` of a `root` that holds its files."""

    manifest: EntryManifest
    content: bytes
    """The manifest's own bytes."""
    root: Root
    folder: str

    @classmethod
    def of_files(cls, folder: Path, team: str, **fields: Any) -> Self:
        """A new entry of the files in a local folder. `fields` are the rest of its manifest."""
        files = {
            path: EntryFile(size=size, sha256=file_hash(folder / path))
            for path, size in sorted(root_at(folder).sizes().items())
        }
        try:
            manifest = EntryManifest(team=team, files=files, sent=now() if team else None, **fields)
        except ValueError as error:
            raise InputError(f"The entry can't be sent: {error}. Rename that file.") from error
        return cls(manifest, manifest.to_json(), *file_at(folder))

    @property
    def receipt(self) -> str:
        return receipt_of(self.content)

    @property
    def paths(self) -> dict[str, Path]:
        """By split, the predictions of an entry that is on this machine's disk."""
        names = self.manifest.predictions
        return {split: Path(self.root.url, self.folder, names[split]) for split in names}

    def check_sizes(self, limits: Mapping[str, int]) -> None:
        """Refuse files over their split's limit, or not of the signed size, without opening any."""
        files = self.manifest.files
        for split, name in self.manifest.predictions.items():
            size = sum(files[path].size for path in files if path.split("/")[0] == name)
            check_size(size, limits[split], name)
        sizes = self.root.sizes(self.folder)
        for path, file in files.items():
            if sizes.get(f"{self.folder}/{path}") != file.size:
                raise _changed(path)

    def copy_to(self, root: Root, folder: str) -> Self:
        """Copy the files, then the manifest. A file that differs from it never appears."""
        files = self.manifest.files

        def copy(path: str) -> None:
            key, size, hasher = f"{self.folder}/{path}", files[path].size, hashlib.sha256()
            with root.writing(f"{folder}/{path}") as copied:
                # Only as much is read as was signed for, however long the file is.
                for start in range(0, size, _PIECE_BYTES):
                    piece = self.root.read(key, start, min(start + _PIECE_BYTES, size))
                    hasher.update(piece)
                    advance(copied.write(piece))
                    if len(piece) < _PIECE_BYTES:
                        break
                if hasher.hexdigest() != files[path].sha256:
                    raise _changed(path)

        with progress("copy", sum(file.size for file in files.values()), "B") as advance:
            in_parallel(copy, list(files), root if self.root.is_local else self.root)
        root.write(f"{folder}/{MANIFEST}", self.content)
        return replace(self, root=root, folder=folder)


def receipt_of(manifest: bytes) -> str:
    return sha256(manifest)[:32]


def _changed(path: str) -> InputError:
    return InputError(
        f"{path} is not the file that was signed: it is missing, truncated or changed. Submit it "
        "again."
    )
