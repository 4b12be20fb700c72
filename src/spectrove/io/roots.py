"""Opening the root, or the single file, that a path or URL names."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Any, Literal

from spectrove.documents import MAX_BYTES
from spectrove.errors import InputError, require
from spectrove.io.addresses import Location, StorageOptions, local_path, service
from spectrove.io.base import Root as Root
from spectrove.io.base import in_parallel as in_parallel
from spectrove.io.local import LocalRoot

_S3_OPTIONS = {"key", "secret", "token", "profile", "endpoint_url", "anon"}
_HTTP_OPTIONS = {"headers", "auth", "cookies"}


def root_at(
    url: Location | Root | None = None,
    storage_options: StorageOptions = None,
    *,
    private: Location | Root | None = None,
    cache: Location | None = None,
) -> Root:
    """The root at `url`, else at `$SPECTROVE_ROOT`, else at `./data`."""
    if isinstance(url, Root):
        return url
    named = url or os.environ.get("SPECTROVE_ROOT")
    root = _folder(named or "data", storage_options)
    root.is_default = not named
    if isinstance(private := private or os.environ.get("SPECTROVE_PRIVATE_ROOT"), Root):
        root.private_root = private
    elif private:
        root.private_root = _folder(private, options_for(private, root, storage_options))
    elif root.is_local:
        # Beside the root and not in it, so that copying the root leaks nothing.
        beside = Path(f"{Path(root.url).resolve()}.private")
        is_another_users = os.access(beside, os.F_OK) and not os.access(beside, os.X_OK)
        root.private_root = None if is_another_users else LocalRoot(beside)
    if (cache := cache or os.environ.get("SPECTROVE_CACHE")) and not root.is_local:
        root.cache = _folder(cache, None, durable=False)
    return root


def _folder(url: Location, storage_options: StorageOptions, *, durable: bool = True) -> Root:
    if path := local_path(url):
        return LocalRoot(path, durable=durable)
    if (url := os.fspath(url)).startswith("hf://datasets/"):
        require("huggingface_hub", "hub")
        from spectrove.io.hub import HubRoot

        return HubRoot(url, storage_options)
    from spectrove.io import backends, remote  # fsspec and aiohttp are slow to import.

    kind = backends.BY_SCHEME.get(url.partition("://")[0], remote.RemoteRoot)
    return kind(url, storage_options)


def options_for(url: Location, root: Root, storage_options: StorageOptions) -> StorageOptions:
    """The part of a call's `storage_options` that is meant for a file or folder beside its root.

    Under a remote root they are that root's, and only addresses on the same service get them.
    Under a local root they are for the files, but S3's never go to a web server, or the reverse.
    """
    if not storage_options:
        return None
    kind = service(url)
    if root.is_local:
        foreign = _S3_OPTIONS if kind.startswith("http") else _HTTP_OPTIONS if kind == "s3" else ()
        return None if storage_options.keys() & foreign else storage_options
    if kind != service(root.url):
        return None
    # That the root is public says nothing of another file, which gets the usual credentials.
    anonymous = (("anon", True), ("token", "anon"))
    return dict(option for option in storage_options.items() if option not in anonymous)


def file_at(url: Location, storage_options: StorageOptions = None) -> tuple[Root, str]:
    """The folder that holds the file at `url`, and the file's key in it."""
    if path := local_path(url):
        # After a link, ".." leads elsewhere than the text suggests.
        path = path.resolve() if ".." in path.parts else path
        return _folder(path.parent, None), path.name
    folder: Any = _folder(url, storage_options)
    return folder, folder.split()


def open_file(
    url: Location, mode: Literal["rb", "wb"] = "rb", storage_options: StorageOptions = None
) -> AbstractContextManager[IO[bytes]]:
    """A file that the user named, at any URL, seekable.

    A written file appears whole or not at all. It keeps its permissions, and a link stays a link.
    """
    if mode == "wb" and (path := local_path(url)):
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a folder or a device. Name a file.")
        url = os.path.realpath(path) if path.is_symlink() else path
    folder, key = file_at(url, storage_options)
    return folder.open(key) if mode == "rb" else folder.writing(key)


def read_document(url: Location, storage_options: StorageOptions = None) -> bytes:
    """A YAML or JSON file; of one that is too large, just enough for `parse` to refuse it."""
    folder, key = file_at(url, storage_options)
    if not folder.is_local:
        return folder.read(key, 0, MAX_BYTES + 1)
    with folder.open(key) as file:  # It may be a pipe.
        return file.read(MAX_BYTES + 1)
