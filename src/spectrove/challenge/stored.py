"""The JSON files of a challenge. Those that others rely on are named by the hash of their bytes."""

import hashlib
from typing import TypeVar

import msgspec

from spectrove.errors import IntegrityError
from spectrove.io.roots import Root

T = TypeVar("T")


def encode(document: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n"


def decode(content: bytes, kind: type[T], origin: str) -> T:
    try:
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise IntegrityError(
            f"{origin} is damaged, or is from a later release ({error!s:.200}). Restore it, or "
            "upgrade spectrove."
        ) from error


def read(root: Root, key: str, kind: type[T]) -> T:
    return decode(root.read(key), kind, f"{root}/{key}")


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
