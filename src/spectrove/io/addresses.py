"""Paths and URLs as users give them, and which service each one belongs to."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from spectrove.errors import InputError, without_credentials

Location = str | os.PathLike[str]
StorageOptions = Mapping[str, Any] | None

SCHEME_ALIASES = {"s3a": "s3", "gcs": "gs", "abfs": "az", "abfss": "az"}
_OBJECT_STORES = {"s3", "gs", "az"}


def public_url(url: Location) -> str:
    """`url` without the parts that can hold credentials.

    >>> public_url("https://me:secret@example.org/a.csv?signature=secret")
    'https://example.org/a.csv'
    """
    return without_credentials(os.fspath(url))


def is_file_name(name_or_url: Location) -> bool:
    """Whether a user means a document's address, and not the name of a dataset or contract."""
    text = os.fspath(name_or_url)
    return text.lower().endswith((".yaml", ".yml", ".json")) or Path(text).name != text


def local_path(url: Location) -> Path | None:
    """The absolute path that `url` names, if it is on this machine."""
    text = re.sub(r"^(file|local)://", "", os.fspath(url))
    # Unlike `Path`'s, this leaves alone a name such as "~draft.yaml", which is nobody's home.
    return None if "://" in text else Path(os.path.expanduser(text)).absolute()  # noqa: PTH111


def checked_key(key: str) -> str:
    """`key`, unless it leads out of its root."""
    if key.startswith("/") or "\\" in key or ".." in key.split("/"):
        raise InputError(f"The path {key!r} leads out of its folder, so it is refused.")
    return key


def service(url: Location) -> str:
    """Who receives the credentials for an address: an object store, or one host and port."""
    *layers, last = re.split(r"::(?=\w+://)", os.fspath(url))
    scheme = last.partition("://")[0]
    if (scheme := SCHEME_ALIASES.get(scheme, scheme)) not in _OBJECT_STORES:
        host = re.split("[/?#]", last.partition("://")[2])[0].rpartition("@")[2].lower()
        scheme += "://" + host.removesuffix({"http": ":80", "https": ":443"}.get(scheme, ""))
    return "::".join([*(layer.partition("://")[0] for layer in layers), scheme])
