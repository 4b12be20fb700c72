"""What is particular to S3 and to HTTP, and the choice of a remote root's class."""

import mimetypes
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import quote, unquote

from spectrove.errors import StorageError
from spectrove.store.hub import HubRoot
from spectrove.store.remote import RemoteRoot
from spectrove.store.root import StorageOptions, checked_key

T = TypeVar("T")


class S3Root(RemoteRoot):
    has_folders = False
    _CONNECTIONS = 32

    def _options(self) -> dict[str, Any]:
        # Retrying is left to `persistently`: three layers of it would multiply.
        config = {"retries": {"total_max_attempts": 1}, "max_pool_connections": self._CONNECTIONS}
        config |= self.storage_options.get("config_kwargs") or {}
        return self.storage_options | {"config_kwargs": config}

    def _connect(self) -> str:
        base = super()._connect()
        self.fs.retries = 1
        return base

    def _request(self, key: str, call: Callable[[str], T]) -> T:
        def signed_if_possible(path: str) -> T:
            from botocore.exceptions import NoCredentialsError

            with suppress(NoCredentialsError):
                return call(path)
            self.storage_options["anon"] = True  # Enough for a public bucket.
            self._connect()
            return call(path)

        return super()._request(key, signed_if_possible)

    def _get(self, path: str, start: int | None, stop: int | None) -> bytes:
        # With more, s3fs would ask for the file's size first.
        return bytes(self.fs.cat_file(path, start=start, end=stop, max_concurrency=1))

    def _about(self, key: str) -> dict[str, str]:
        """Without its type, a browser would download a page instead of showing it."""
        kind, encoding = mimetypes.guess_type(key)
        return {"ContentType": kind if kind and not encoding else "application/octet-stream"}

    def is_public(self) -> bool:
        """Whether a file written here can be read without credentials."""
        key = f"_probe-{os.urandom(8).hex()}"
        stranger = S3Root(self._address, self.storage_options | {"anon": True})
        self.write(key, b"probe")
        try:
            with suppress(StorageError):
                return stranger.read_if_present(key) is not None
            return False
        finally:
            self.remove(key)


class WebRoot(RemoteRoot):
    """Read-only. A query, such as a signature, goes with every request exactly as it was given."""

    def __init__(self, url: str, storage_options: StorageOptions) -> None:
        super().__init__(url, storage_options)
        address = quote(url.partition("#")[0], safe="%/:=&?~+!$,;'@()*[]")
        base, mark, query = address.partition("?")
        self._base, self._query = base.rstrip("/"), mark + query

    def _options(self) -> dict[str, Any]:
        from aiohttp import ClientTimeout

        # By default aiohttp ignores proxies, and gives up on any download after five minutes.
        client = {"trust_env": True, "timeout": ClientTimeout(sock_connect=30, sock_read=60)}
        client |= self.storage_options.get("client_kwargs") or {}
        return self.storage_options | {"client_kwargs": client, "encoded": True}

    def split(self) -> str:
        self._base, _, name = self._base.rpartition("/")
        self.url = self.url.rpartition("/")[0]
        return unquote(name)

    def _path(self, key: str) -> str:
        name = quote(checked_key(key), safe="/:=+,@!$&'()*;")
        return f"{self._base}/{name}".removesuffix("/") + self._query

    def _change(self, key: str, call: Callable[[str], object]) -> None:
        raise StorageError(f"{self.url} is read-only, as HTTP is. Write to a path or to s3://.")

    def children(self, prefix: str = "") -> list[str]:
        """The links of a folder's index page, which most servers don't have."""
        with suppress(StorageError):
            return [unquote(name) for name in super().children(prefix)]
        return []

    def remove(self, key: str) -> None:
        self._change(key, self.fs.rm_file)


def remote_root(url: str, storage_options: StorageOptions) -> RemoteRoot:
    if url.startswith("hf://datasets/"):
        return HubRoot(url, storage_options)
    kinds = {"s3": S3Root, "s3a": S3Root, "http": WebRoot, "https": WebRoot}
    return kinds.get(url.partition("://")[0], RemoteRoot)(url, storage_options)
