"""Roots on S3 and on web servers."""

import asyncio
import copy
import html
import mimetypes
import re
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import cached_property, partial
from http import HTTPStatus
from pathlib import PurePosixPath
from typing import Any, TypeVar
from urllib.parse import quote, unquote, urljoin, urlsplit

from aiohttp import ClientSession, ClientTimeout, TraceConfig
from fsspec.asyn import sync

from spectrove.errors import DeniedError, GatedError, ListingError, MissingError, StorageError
from spectrove.io import retries
from spectrove.io.addresses import StorageOptions, checked_key, service
from spectrove.io.base import probe_key
from spectrove.io.remote import MOST_CONNECTIONS, Query, RemoteRoot, Sink

T = TypeVar("T")

_LEAST_BYTES = 64 << 10
_PIECE_BYTES = 4 << 20
_LINK = re.compile(r"""href=["'](?:https?://[^/"']++)?([^"'?#:]+)["'?#]""", re.IGNORECASE)
_ENCODINGS = {"gzip", "deflate", "br", "zstd"}
_HEADERS_FOR_ANY_HOST = {"accept", "accept-encoding", "range", "user-agent"}


class _StreamingRoot(RemoteRoot):
    """Reads replies piece by piece. fsspec's `cat_file` has no deadline, and no limit of size."""

    async def _stream(self, path: str, sink: Sink, start: int, stop: int | None) -> None:
        raise NotImplementedError

    def _download(self, path: str, sink: Sink, start: int, stop: int | None) -> None:
        sync(self.fs.loop, self._stream, path, sink, start, stop)

    async def _receive(
        self, body: Any, sink: Sink, start: int, stop: int | None, *, is_part: bool
    ) -> None:
        """Pass on a file's bytes from `start` to `stop`, from a reply with a part or all of it.

        Each 64 kB must come within the deadline. So a download of any size may take its time,
        while a server that drips bytes is given up.
        """
        position = start if is_part else 0
        self.ignores_ranges |= position < start
        clock, due = asyncio.get_running_loop().time, position + _LEAST_BYTES
        async with asyncio.timeout(retries.DEADLINE_SECONDS) as deadline:
            while (stop is None or position < stop) and (piece := await body.read(_PIECE_BYTES)):
                sink(piece[max(start - position, 0) : None if stop is None else stop - position])
                position += len(piece)
                if position >= due:
                    due = position + _LEAST_BYTES
                    deadline.reschedule(clock() + retries.DEADLINE_SECONDS)


def _range_header(start: int, stop: int | None) -> dict[str, str]:
    if not start and stop is None:
        return {}
    return {"Range": f"bytes={start}-{'' if stop is None else stop - 1}"}


class S3Root(_StreamingRoot):
    has_folders = False
    _reads_anonymously = False

    def _connect(self, **options: Any) -> str:
        # Retrying is left to `retry`: three layers of it would multiply.
        config = {"retries": {"total_max_attempts": 1}, "max_pool_connections": MOST_CONNECTIONS}
        config |= self.storage_options.get("config_kwargs") or {}
        base = super()._connect(config_kwargs=config)
        self.fs.retries = 1
        return base

    @cached_property
    def _anonymous(self) -> "S3Root":
        """The same root, as someone without credentials sees it."""
        root = copy.copy(self)
        root.storage_options = self.storage_options | {"anon": True}
        return root

    def _query(self, key: str, query: Query[T]) -> T:
        """A public bucket must open with no credentials, and with those of another service."""
        if self.storage_options.get("anon"):
            return super()._query(key, query)
        anonymously = partial(self._anonymous._query, key, query)
        if self._reads_anonymously:
            with suppress(DeniedError):
                return anonymously()
            return super()._query(key, query)
        try:
            return super()._query(key, query)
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
        request = {"Bucket": bucket, "Key": key, **self.fs.req_kw, **_range_header(start, stop)}
        request |= {"VersionId": version} if version else {}
        async with asyncio.timeout(retries.DEADLINE_SECONDS):
            # fsspec names the coroutine of each public method, here `call_s3`, with an underscore.
            reply = await self.fs._call_s3("get_object", **request)
        with closing(reply["Body"]) as body:
            await self._receive(body, sink, start, stop, is_part="ContentRange" in reply)

    def _write_options(self, key: str) -> dict[str, str]:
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
                    self._anonymous._query(key, RemoteRoot._get)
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

    _is_unlisted = True

    def __init__(self, url: str, storage_options: StorageOptions) -> None:
        super().__init__(url, storage_options)
        address = quote(url.partition("#")[0], safe="%/:=&?~+!$,;'@()*[]")
        base, mark, query = address.partition("?")
        self._base, self._url_query = base.rstrip("/"), mark + query

    def _connect(self, **options: Any) -> str:
        # By default aiohttp ignores proxies, and gives up on any download after five minutes.
        client = {"trust_env": True, "timeout": ClientTimeout()}
        client |= self.storage_options.get("client_kwargs") or {}
        get_client = self.storage_options.get("get_client", _session)
        return super()._connect(client_kwargs=client, encoded=True, get_client=get_client)

    async def _stream(self, path: str, sink: Sink, start: int, stop: int | None) -> None:
        session, options = await self.fs.set_session(), dict(self.fs.kwargs)
        # A server may apply a range to the compressed bytes, which then can't be decoded.
        headers = {**(options.pop("headers", None) or {}), "Accept-Encoding": "identity"}
        for part in (_range_header(start, stop), {}):
            async with asyncio.timeout(retries.DEADLINE_SECONDS):
                url = self.fs.encode_url(path)
                reply = await session.get(url, headers=headers | part, **options)
            async with reply:
                reply.raise_for_status()
                is_part = reply.status == HTTPStatus.PARTIAL_CONTENT
                if is_part and part and reply.headers.get("Content-Encoding") in _ENCODINGS:
                    continue  # It is stored compressed, so only the whole of it will do.
                return await self._receive(reply.content, sink, start, stop, is_part=is_part)
        return None

    def _file_info(self, path: str) -> Mapping[str, Any]:
        try:
            info = super()._file_info(path)
        except FileNotFoundError as error:  # fsspec says so of any failure.
            raise error.__cause__ or error from None
        # A server with index pages redirects a folder's name to end in a slash.
        is_folder = info.get("url", "").endswith("/") and info.get("mimetype") == "text/html"
        return {**info, "type": "directory" if is_folder else "file"}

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
        return f"{self._base}/{name}".removesuffix("/") + self._url_query

    def check_writable(self) -> None:
        raise StorageError(f"{self.url} is read-only, as HTTP is. Write to a path or to s3://.")

    def children(self, prefix: str = "") -> list[str]:
        """The links of a folder's index page, which most servers don't have."""
        page = b""
        with suppress(StorageError):
            page = self.read_if_present(prefix) or b""
        folder = PurePosixPath("/", unquote(urlsplit(self._path(prefix)).path))
        links = map(html.unescape, _LINK.findall(page.decode(errors="replace")))
        paths = {folder / unquote(link) for link in links}
        return sorted(path.name for path in paths if path.parent == folder and path.name != "..")


BY_SCHEME = {"s3": S3Root, "s3a": S3Root, "http": WebRoot, "https": WebRoot}


async def _session(**options: Any) -> Any:
    """A session that keeps the user's headers from any other host that it is redirected to."""

    async def on_redirect(_: object, __: object, hop: Any) -> None:
        here = str(hop.url)
        there = urljoin(here, hop.response.headers.get("Location", ""))
        if service(there) not in (service(here), service(here).replace("http:", "https:")):
            for name in {name.lower() for name in hop.headers} - _HEADERS_FOR_ANY_HOST:
                del hop.headers[name]

    trace = TraceConfig()
    trace.on_request_redirect.append(on_redirect)
    return ClientSession(trace_configs=[trace, *options.pop("trace_configs", ())], **options)
