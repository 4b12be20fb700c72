"""What is particular to S3 and to HTTP, and the choice of a remote root's class."""

import asyncio
import copy
import mimetypes
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeVar
from urllib.parse import quote, unquote, urljoin

from fsspec.asyn import sync

from spectrove.errors import DeniedError, GatedError, ListingError, MissingError, StorageError
from spectrove.store import retries
from spectrove.store.downloads import Sink, range_header, receive
from spectrove.store.hub import HubRoot
from spectrove.store.remote import MOST_CONNECTIONS, Query, RemoteRoot
from spectrove.store.root import StorageOptions, checked_key, probe_key, service

T = TypeVar("T")

_PARTIAL_CONTENT = 206
_ENCODINGS = {"gzip", "deflate", "br", "zstd"}
_HEADERS_FOR_ANY_HOST = {"accept", "accept-encoding", "range", "user-agent"}


class _StreamingRoot(RemoteRoot):
    """Reads replies piece by piece. fsspec's `cat_file` has no deadline, and no limit of size."""

    async def _stream(self, path: str, sink: Sink, start: int, stop: int | None) -> None:
        raise NotImplementedError

    def _get(self, path: str, start: int | None, stop: int | None) -> bytes:
        pieces: list[bytes] = []
        sync(self.fs.loop, self._stream, path, pieces.append, start or 0, stop)
        return b"".join(pieces)

    def _download(self, path: str, sink: Sink, stop: int | None) -> None:
        sync(self.fs.loop, self._stream, path, sink, 0, stop)

    def _span(self, start: int, stop: int | None, *, is_part: bool) -> tuple[int, int | None]:
        """Where the wanted bytes lie in a reply, which may hold the whole file."""
        if is_part:
            return 0, None if stop is None else stop - start
        self.ignores_ranges |= start > 0
        return start, stop


class S3Root(_StreamingRoot):
    has_folders = False
    _reads_anonymously = False

    def _options(self) -> dict[str, Any]:
        # Retrying is left to `persistently`: three layers of it would multiply.
        config = {"retries": {"total_max_attempts": 1}, "max_pool_connections": MOST_CONNECTIONS}
        config |= self.storage_options.get("config_kwargs") or {}
        return self.storage_options | {"config_kwargs": config}

    def _connect(self) -> str:
        base = super()._connect()
        self.fs.retries = 1
        return base

    @cached_property
    def _anonymous(self) -> "S3Root":
        """The same root, as someone without credentials sees it."""
        root = copy.copy(self)
        root.storage_options = self.storage_options | {"anon": True}
        return root

    def _ask(self, key: str, query: Query[T]) -> T:
        """A public bucket must open with no credentials, and with those of another service."""
        if self.storage_options.get("anon"):
            return super()._ask(key, query)
        anonymously = partial(self._anonymous._ask, key, query)
        if self._reads_anonymously:
            with suppress(DeniedError):
                return anonymously()
            return super()._ask(key, query)
        try:
            return super()._ask(key, query)
        except DeniedError as denial:
            try:
                answer = anonymously()
            except DeniedError:
                raise denial from None
            except StorageError as error:
                raise StorageError(f"{denial} Without them: {error}") from None
        self._reads_anonymously = True
        return answer

    async def _stream(self, path: str, sink: Sink, start: int, stop: int | None) -> None:
        bucket, key, version = self.fs.split_path(path)
        request = {"Bucket": bucket, "Key": key, **self.fs.req_kw, **range_header(start, stop)}
        request |= {"VersionId": version} if version else {}
        async with asyncio.timeout(retries.DEADLINE_SECONDS):
            reply = await self.fs._call_s3("get_object", **request)
        try:
            span = self._span(start, stop, is_part="ContentRange" in reply)
            await receive(reply["Body"].read, sink, *span)
        finally:
            reply["Body"].close()

    def _about(self, key: str) -> dict[str, str]:
        """Without its type, a browser would download a page instead of showing it."""
        kind, encoding = mimetypes.guess_type(key)
        return {"ContentType": kind if kind and not encoding else "application/octet-stream"}

    def is_public(self) -> bool:
        """Whether a file written here can be read without credentials. Only a denial says no."""
        keys = [probe_key(), f"truth/{probe_key()}"]  # A policy may open just one folder.
        try:
            for key in keys:
                self.write(key, b"probe")
                try:
                    self._anonymous._ask(key, lambda root, path: root._get(path, None, None))
                except DeniedError:
                    continue
                except (StorageError, MissingError) as error:
                    raise GatedError(
                        f"Can't tell whether anyone can read {self}, so it is not taken as "
                        f"private. A request without credentials gave: {error}"
                    ) from None
                return True
            return False
        finally:
            self.remove_files(keys)


class WebRoot(_StreamingRoot):
    """Read-only. A query, such as a signature, goes with every request exactly as it was given."""

    def __init__(self, url: str, storage_options: StorageOptions) -> None:
        super().__init__(url, storage_options)
        address = quote(url.partition("#")[0], safe="%/:=&?~+!$,;'@()*[]")
        base, mark, query = address.partition("?")
        self._base, self._query = base.rstrip("/"), mark + query

    def _options(self) -> dict[str, Any]:
        from aiohttp import ClientTimeout

        # By default aiohttp ignores proxies, and gives up on any download after five minutes.
        client = {"trust_env": True, "timeout": ClientTimeout()}
        client |= self.storage_options.get("client_kwargs") or {}
        options = self.storage_options | {"client_kwargs": client, "encoded": True}
        return {"get_client": _session} | options

    async def _stream(self, path: str, sink: Sink, start: int, stop: int | None) -> None:
        session, options = await self.fs.set_session(), dict(self.fs.kwargs)
        # A server may apply a range to the compressed bytes, which then can't be decoded.
        headers = {**(options.pop("headers", None) or {}), "Accept-Encoding": "identity"}
        for part in (range_header(start, stop), {}):
            async with asyncio.timeout(retries.DEADLINE_SECONDS):
                url = self.fs.encode_url(path)
                reply = await session.get(url, headers=headers | part, **options)
            async with reply:
                reply.raise_for_status()
                is_part = reply.status == _PARTIAL_CONTENT
                if is_part and part and reply.headers.get("Content-Encoding") in _ENCODINGS:
                    continue  # It is stored compressed, so only the whole of it will do.
                span = self._span(start, stop, is_part=is_part)
                return await receive(reply.content.read, sink, *span)
        return None

    def _file_info(self, path: str) -> Mapping[str, Any]:
        return dict(self.fs.info(path, timeout=retries.DEADLINE_SECONDS))

    def _list(self, path: str) -> list[str]:
        return list(self._fresh().ls(path, detail=False, timeout=retries.DEADLINE_SECONDS))

    def _hides_missing_files(self) -> bool:
        self._is_unlisted = True  # An index page says nothing of what the server admits to.
        return super()._hides_missing_files()

    def sizes(self, prefix: str = "") -> dict[str, int]:
        raise ListingError(
            f"The files in {f'{self.url}/{prefix}'.rstrip('/')} can't be listed, as HTTP has no "
            "listings. Check the address, or use a path or s3://."
        )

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


async def _session(**options: Any) -> Any:
    """A session that keeps the user's headers from any other host that it is redirected to."""
    from aiohttp import ClientSession, TraceConfig

    async def on_redirect(_: object, __: object, hop: Any) -> None:
        here = str(hop.url)
        there = urljoin(here, hop.response.headers.get("Location", ""))
        if service(there) not in (service(here), service(here).replace("http:", "https:")):
            for name in {name.lower() for name in hop.headers} - _HEADERS_FOR_ANY_HOST:
                del hop.headers[name]

    trace = TraceConfig()
    trace.on_request_redirect.append(on_redirect)
    return ClientSession(trace_configs=[trace, *options.pop("trace_configs", ())], **options)


def remote_root(url: str, storage_options: StorageOptions) -> RemoteRoot:
    if url.startswith("hf://datasets/"):
        return HubRoot(url, storage_options)
    kinds = {"s3": S3Root, "s3a": S3Root, "http": WebRoot, "https": WebRoot}
    return kinds.get(url.partition("://")[0], RemoteRoot)(url, storage_options)
