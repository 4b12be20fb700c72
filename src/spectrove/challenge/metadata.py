"""The `metadata.json` that describes an entry's model, and the part of it that is published."""

import json
import re
import unicodedata
from typing import Annotated

import msgspec

from spectrove import documents
from spectrove.datasets.manifest import Hash
from spectrove.errors import InputError
from spectrove.io.addresses import Location, StorageOptions, public_url
from spectrove.io.files import check_size
from spectrove.io.roots import read_document
from spectrove.io.text import read_text

MAX_METADATA_BYTES = 64 << 10

_ADDRESS = re.compile(r"(?:\{[^{}]{1,300}\}|[\w.%+'-]{1,64})@(?:[\w-]{1,63}\.)+[^\W\d_]{2,63}")
_NAMES_A_PAGE = re.compile(r"(id|p|a|at|ref|path|tab|version|\w+Id)=[^@]*")

_Text = Annotated[str, msgspec.Meta(max_length=10_000)]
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
    text = read_text(content, origin)
    try:
        document = _tidied(json.loads(text))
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
    return parse_metadata(read_document(url, storage_options), public_url(url))


class ModelCard(documents.Document, frozen=True, kw_only=True):
    """What is published of an entry's `metadata.json`."""

    name: _Line
    authors: _Text = ""
    affiliations: _Text = ""
    description: _Text = ""
    code: Annotated[str, msgspec.Meta(pattern=r"\A(https?://\S+)?\Z", max_length=2000)] = ""
    doi: _Text = ""
    hardware: _Text = ""
    parameters: Annotated[int, msgspec.Meta(ge=0, le=1 << 62)] | None = None
    operations: Annotated[float, msgspec.Meta(ge=0)] | None = None
    """For one prediction."""
    hash: Hash | None = None
    """Of the file that the entrant names as the model."""

    def __post_init__(self) -> None:
        if any(_ADDRESS.search(str(value)) for value in msgspec.structs.astuple(self)):
            raise ValueError("it holds an e-mail address, and would be published")


def model_card(metadata: EntryMetadata, model_hash: str | None) -> ModelCard:
    """What may be published of `metadata`."""
    stated = msgspec.structs.asdict(metadata) | {"code": _public_link(metadata.url or "")}
    card = {"hash": model_hash}
    for key in stated.keys() & set(ModelCard.__struct_fields__):
        value = ", ".join(stated[key]) if isinstance(stated[key], tuple) else stated[key]
        if value is not None:
            card[key] = without_addresses(value) if isinstance(value, str) else value
    return documents.convert(card, ModelCard, "metadata.json")


def _public_link(url: str) -> str:
    """Without credentials, but with a query that only says which page is meant.

    >>> _public_link("https://me:secret@example.org/forum?id=7&token=secret")
    'https://example.org/forum?id=7'
    """
    query = url.partition("?")[2].split("&")
    kept = "&".join(filter(_NAMES_A_PAGE.fullmatch, query))
    return f"{public_url(url)}?{kept}" if kept else public_url(url)


def without_addresses(text: str) -> str:
    """Text with its e-mail addresses taken out.

    >>> without_addresses("A. Author <a.author@example.org>")
    'A. Author'
    """
    return re.sub(rf" ?[<(]?{_ADDRESS.pattern}[>)]?", "", text)
