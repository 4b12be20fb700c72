"""The `metadata.json` that describes an entry's model and its authors."""

import json
import re
import unicodedata
from typing import Annotated

import msgspec

from spectrove import documents
from spectrove.errors import InputError
from spectrove.io.files import check_size
from spectrove.io.roots import Location, StorageOptions, file_at, public_url

MAX_METADATA_BYTES = 64 << 10

_Line = Annotated[str, msgspec.Meta(min_length=1, max_length=500)]
_Lines = Annotated[tuple[_Line, ...], msgspec.Meta(min_length=1, max_length=100)]


class EntryMetadata(documents.Document, frozen=True, kw_only=True, forbid_unknown_fields=False):
    """An entry's `metadata.json`. `email` is for the organisers alone."""

    name: _Line
    authors: _Line | _Lines
    affiliations: _Line | _Lines
    description: Annotated[str, msgspec.Meta(min_length=1, max_length=10_000)]
    email: _Line
    url: str | None = None
    doi: str | None = None
    hardware: _Line | None = None
    parameters: Annotated[int, msgspec.Meta(ge=0)] | None = None
    operations: Annotated[float, msgspec.Meta(ge=0, le=1e30)] | None = None
    """For one prediction."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[^@\s]+@[^@\s]+\.[^@\s]+", self.email):
            raise ValueError("email is no address. Give one such as name@example.org.")
        if self.url and not re.fullmatch(r"https?://\S+", self.url):
            raise ValueError(f"url is {self.url!r:.80}. Give an address that starts with https://.")
        if self.doi and not re.search(r"\b10\.\d{4,9}/\S", self.doi):
            raise ValueError(f"doi is {self.doi!r:.80}. Give one such as 10.5281/zenodo.1234.")


def parse_metadata(content: bytes, origin: str) -> EntryMetadata:
    check_size(len(content), MAX_METADATA_BYTES, origin)
    try:
        document = _tidied(json.loads(content))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{origin} is not JSON: {error}. Correct it there.") from error
    return documents.convert(document, EntryMetadata, origin)


def _tidied(value: object) -> object:
    """Text in one spelling, without control codes or half characters, which no page can show."""
    if isinstance(value, dict):
        return {key: _tidied(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_tidied(item) for item in value]
    if not isinstance(value, str):
        return value
    shown = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "", value)
    return unicodedata.normalize("NFC", shown.replace("\N{NO-BREAK SPACE}", " ").strip())


def read_metadata(url: Location, storage_options: StorageOptions = None) -> EntryMetadata:
    folder, key = file_at(url, storage_options)
    return parse_metadata(folder.read(key, 0, MAX_METADATA_BYTES + 1), public_url(url))
