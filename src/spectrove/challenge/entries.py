"""What an entry is. Its receipt is the hash of its claim, which holds the hash of each file."""

import hashlib
import hmac
import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Annotated, Literal

import msgspec

from spectrove.challenge import stored
from spectrove.challenge.rules import Moment
from spectrove.datasets.manifest import Hash
from spectrove.datasets.schema import Name
from spectrove.documents import Document
from spectrove.errors import InputError
from spectrove.io.roots import Root, in_parallel
from spectrove.progress import progress

CLAIM = "claim.json"
MAX_FILES = 20_000
MAX_CLAIM_BYTES = 4 << 20
RECEIPT = re.compile(r"[0-9a-f]{32}")
Receipt = Annotated[str, msgspec.Meta(pattern=rf"\A{RECEIPT.pattern}\Z")]

_PIECE_BYTES = 16 << 20
_MAX_PATH_BYTES = 200
_SEGMENT = re.compile(r"(?!\.+\Z)[\w.+=-]+")
_ADDRESS = re.compile(r"(?:\{[^{}]{1,300}\}|[\w.%+'-]{1,64})@(?:[\w-]{1,63}\.)+[^\W\d_]{2,63}")

_Line = Annotated[str, msgspec.Meta(max_length=10_000)]


class Model(Document, frozen=True, kw_only=True):
    """What is published of an entry's `metadata.json`."""

    name: Annotated[str, msgspec.Meta(min_length=1, max_length=500)]
    authors: _Line = ""
    affiliations: _Line = ""
    description: _Line = ""
    code: Annotated[str, msgspec.Meta(pattern=r"\A(https?://\S+)?\Z", max_length=2000)] = ""
    doi: _Line = ""
    hardware: _Line = ""
    parameters: Annotated[int, msgspec.Meta(ge=0, le=1 << 62)] | None = None
    operations: Annotated[float, msgspec.Meta(ge=0)] | None = None
    """For one prediction."""
    hash: Hash | None = None
    """Of the file that the entrant names as the model."""

    def __post_init__(self) -> None:
        if any(_ADDRESS.search(str(each)) for each in msgspec.structs.astuple(self)):
            raise ValueError("it holds an e-mail address, and would be published")


class File(Document, frozen=True, kw_only=True):
    size: Annotated[int, msgspec.Meta(ge=0)]
    sha256: Hash


class Claim(Document, frozen=True, kw_only=True):
    """All of an entry that is published at the close."""

    format: Literal[1]
    challenge: Hash
    team: Annotated[str, msgspec.Meta(max_length=16)]
    """Empty for a baseline."""
    contract: Name
    model: Model
    predictions: Annotated[dict[Name, str], msgspec.Meta(min_length=1, max_length=100)]
    """By split, the name of a file or of a Zarr folder."""
    files: Annotated[dict[str, File], msgspec.Meta(max_length=MAX_FILES)]
    sent: Moment | None = None
    """By the team's own clock, so it only orders entries that arrive in the same second."""

    def __post_init__(self) -> None:
        for path in (*self.files, *self.predictions.values()):
            plain = all(map(_SEGMENT.fullmatch, path.split("/")))
            if not plain or len(path.encode()) > _MAX_PATH_BYTES or path.split("/")[0] == CLAIM:
                raise ValueError(f"the path {path!r:.80} is not a plain one within the entry")
        tops = {path.partition("/")[0] for path in self.files}
        folders = {str(parent) for path in self.files for parent in PurePosixPath(path).parents}
        if tops != set(self.predictions.values()) or folders & self.files.keys():
            raise ValueError("its files are not those of its predictions")

    def size(self, split: str) -> int:
        name = self.predictions[split]
        return sum(each.size for path, each in self.files.items() if path.split("/")[0] == name)


class Seal(Document, frozen=True, kw_only=True):
    """Written last, so that an entry counts only once it is whole."""

    format: Literal[1]
    email: Annotated[str, msgspec.Meta(max_length=500)]
    signature: Hash


def receipt_of(claim: bytes) -> str:
    return stored.sha256(claim)[:32]


def signature(key: str, receipt: str, email: str) -> str:
    return hmac.new(key.encode(), f"{receipt} {email}".encode(), "sha256").hexdigest()


def without_addresses(text: str) -> str:
    """
    >>> without_addresses("A. Author <a.author@example.org>")
    'A. Author'
    """
    return re.sub(rf" ?[<(]?{_ADDRESS.pattern}[>)]?", "", text)


def pieces(root: Root, key: str, size: int) -> Iterator[bytes]:
    """The first `size` bytes of a file, however long it is."""
    for start in range(0, size, _PIECE_BYTES):
        yield (piece := root.read(key, start, min(start + _PIECE_BYTES, size)))
        if len(piece) < _PIECE_BYTES:
            return


def measured(root: Root, key: str, size: int) -> File:
    hasher = hashlib.sha256()
    for piece in pieces(root, key, size):
        hasher.update(piece)
    return File(size=size, sha256=hasher.hexdigest())


def copy_files(
    files: Mapping[str, File], source: Root, folder: str, target: Root, to_folder: str
) -> None:
    """Copy an entry's files. One that differs from the claim is refused, and never appears."""

    def copy(path: str) -> None:
        key, hasher = f"{folder}/{path}", hashlib.sha256()
        with target.writing(f"{to_folder}/{path}") as copied:
            for piece in pieces(source, key, files[path].size):
                hasher.update(piece)
                advance(copied.write(piece))
            if hasher.hexdigest() != files[path].sha256:
                raise _differs(path)

    with progress("copy", sum(file.size for file in files.values()), "B") as advance:
        in_parallel(copy, list(files), target if source.is_local else source)


def check_sizes(files: Mapping[str, File], root: Root, folder: str) -> None:
    """Refuse files that are absent or of another size than claimed, without opening any."""
    sizes = root.sizes(folder)
    for path, file in files.items():
        if sizes.get(f"{folder}/{path}") != file.size:
            raise _differs(path)


def _differs(path: str) -> InputError:
    return InputError(
        f"{path} is not the file that was signed: it is missing, truncated or changed. Submit it "
        "again."
    )
