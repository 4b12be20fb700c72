"""Retrying transient failures of a request, and explaining the others, for any library."""

import itertools
import logging
import re
import time
from collections.abc import Callable, Collection, Mapping
from http import HTTPStatus
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote

from spectrove.errors import (
    DeniedError,
    MissingError,
    SpectroveError,
    StorageError,
    UnsupportedError,
    without_credentials,
)

T = TypeVar("T")

PAUSES = (0.05, 0.1, 0.25, 0.5, 1, 2, 4)
DEADLINE_SECONDS = 40.0
"""How long a server may take to begin its reply, and then for each further part of it."""
_LONGEST_PAUSE = 300
_MOST_STALLS = 2
_TRANSIENT_STATUSES = {408, 409, 429, 500, 502, 503, 504}
# S3 sends these with the status 400. Its reply to HEAD has no body, so the code is the status.
_TRANSIENT_CODES = {"RequestTimeout", "RequestTimeoutException", "PriorRequestNotComplete", "400"}
_SECRET_OPTION = re.compile("key|secret|token|pass|auth|credential", re.IGNORECASE)
_SHORTEST_SECRET = 4


class PastTheEndError(Exception):
    """A range starts after the end of its file."""


class _Reply(NamedTuple):
    status: int | None
    headers: Mapping[str, str]
    code: str | None = None
    """S3's name for the error."""

    @classmethod
    def in_error(cls, error: BaseException) -> "_Reply":
        """The HTTP reply in an error of aiohttp, botocore, gcsfs or httpx, or in its wrapper."""
        response = getattr(error, "response", None)
        if isinstance(response, dict):
            facts = response.get("ResponseMetadata", {})
            code = response.get("Error", {}).get("Code")
            return cls(facts.get("HTTPStatusCode"), facts.get("HTTPHeaders", {}), code)
        status = getattr(error, "status", None) or getattr(response, "status_code", None)
        if type(error).__name__ == "HttpError":  # aiohttp's `code` is no status of the server's.
            status = status or getattr(error, "code", None)
        if isinstance(error, OSError) and str(error).startswith("Forbidden"):
            status = 403  # The one status that gcsfs gives only in words.
        if status is None and error.__cause__:
            return cls.in_error(error.__cause__)
        return cls(status, getattr(error if response is None else response, "headers", None) or {})

    @property
    def wait(self) -> int:
        """The seconds that the server asks for: by the standard's header, or by the Hub's."""
        asked = re.fullmatch(r"(\d+)", self.headers.get("retry-after", "")) or (
            self.status == 429 and re.search(r"\bt=(\d+)", self.headers.get("ratelimit", ""))
        )
        return min(int(asked[1]), _LONGEST_PAUSE) if asked else 0


def retry(call: Callable[[], T], shown: str, secrets: Collection[str]) -> T:
    """The result of a request about the address `shown`, or an error that tells no secret."""
    stalls = 0
    for attempt in itertools.count():
        try:
            return call()
        except (FileExistsError, SpectroveError):
            raise
        except Exception as error:
            reply, reason = _Reply.in_error(error), without_secrets(error, secrets)
            refusal = _refusal(error, reply, shown, reason)
            if isinstance(error, TimeoutError) and reply.status is None:
                stalls, reason = stalls + 1, "it answers too slowly"
        # Raised out here, so that no traceback shows the library's error, with its signed address.
        if refusal:
            raise refusal
        if attempt == len(PAUSES) or stalls == _MOST_STALLS:
            break
        if reply.wait > PAUSES[-1]:
            logging.getLogger("spectrove").warning("%s asks to wait %d s.", shown, reply.wait)
        time.sleep(max(PAUSES[attempt], reply.wait))
    raise StorageError(f"{shown} keeps failing: {reason}. Check the address, or try again later.")


def secrets_in(url: str, options: Mapping[str, Any]) -> set[str]:
    """The passwords, signatures and keys in an address and its options, to keep out of messages."""
    found = re.findall(r"://[^/:]*:(\S*)@", url) + re.findall(r"://[^?]*\?(\S+)", url)
    for name, value in options.items():
        if isinstance(value, Mapping):
            found += secrets_in("", value)
        elif isinstance(value, str) and _SECRET_OPTION.search(str(name)):
            found.append(value)
    return {secret for secret in (*found, *map(unquote, found)) if len(secret) >= _SHORTEST_SECRET}


def without_secrets(error: Exception, secrets: Collection[str]) -> str:
    text = without_credentials(str(error) or type(error).__name__)
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return " ".join(text.split()).rstrip(".")


def _refusal(error: Exception, reply: _Reply, shown: str, reason: str) -> Exception | None:
    """The error to raise at once, or `None` if trying again may help."""
    status = reply.status
    if status in _TRANSIENT_STATUSES or reply.code in _TRANSIENT_CODES:
        return None
    if status == HTTPStatus.PRECONDITION_FAILED:
        return FileExistsError(shown)
    if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
        return PastTheEndError(shown)
    if isinstance(error, PermissionError) or status in (401, 403) or "Credential" in repr(error):
        return DeniedError(
            f"Access to {shown} is refused: {reason}. Check your credentials, and the address."
        )
    if "bucket does not exist" in reason:
        return StorageError(f"The bucket of {shown} does not exist. Check its name, or create it.")
    if status == 404 or isinstance(error, FileNotFoundError):
        return MissingError(f"{shown} does not exist. Check the address.")
    if status == 501 or isinstance(error, NotImplementedError):
        return UnsupportedError(f"{shown} does not support the request: {reason}.")
    mistakes = (TypeError, ValueError, IsADirectoryError)
    if status or isinstance(error, mistakes) or "ParamValidation" in type(error).__name__:
        return StorageError(f"{shown} can't be used: {reason}. Check the address and its options.")
    return None
