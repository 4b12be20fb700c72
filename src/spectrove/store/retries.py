"""Telling a failure that may pass from a refusal, whichever library raised it."""

import itertools
import logging
import re
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import TypeVar

from spectrove.errors import (
    DeniedError,
    MissingError,
    SpectroveError,
    StorageError,
    UnsupportedError,
)
from spectrove.store.root import public_url

T = TypeVar("T")

PAUSES = (0.05, 0.1, 0.25, 0.5, 1, 2, 4)
_LONGEST_PAUSE = 300
_TRY_AGAIN = {408, 409, 429, 500, 502, 503, 504}
_PRECONDITION_FAILED, _PAST_THE_END = 412, 416


class PastTheEndError(Exception):
    """A range starts after the end of its file."""


@dataclass(frozen=True)
class _Answer:
    status: int | None
    headers: Mapping[str, str]

    @classmethod
    def behind(cls, error: BaseException) -> "_Answer":
        """The HTTP reply in an error of aiohttp, botocore or httpx, or in one that wraps it."""
        response = getattr(error, "response", None)
        if isinstance(response, dict):
            reply = response.get("ResponseMetadata", {})
            return cls(reply.get("HTTPStatusCode"), reply.get("HTTPHeaders", {}))
        status = getattr(error, "status", None) or getattr(response, "status_code", None)
        if status is None and error.__cause__:
            return cls.behind(error.__cause__)
        return cls(status, getattr(error if response is None else response, "headers", None) or {})

    @property
    def wait(self) -> int:
        """The seconds that the server asks for: by the standard's header, or by the Hub's."""
        asked = re.fullmatch(r"(\d+)", self.headers.get("retry-after", "")) or (
            self.status == 429 and re.search(r"\bt=(\d+)", self.headers.get("ratelimit", ""))
        )
        return min(int(asked[1]), _LONGEST_PAUSE) if asked else 0


def persistently(call: Callable[[], T], shown: str, secrets: Collection[str]) -> T:
    """The result of a request about the address `shown`, or an error that tells no secret."""
    for attempt in itertools.count():
        try:
            return call()
        except (FileExistsError, SpectroveError):
            raise
        except Exception as error:
            answer, reason = _Answer.behind(error), without_secrets(error, secrets)
            refusal = _refusal(error, answer.status, shown, reason)
        # Raised out here, so that no traceback shows the library's error, with its signed address.
        if refusal:
            raise refusal
        if attempt == len(PAUSES):
            break
        if answer.wait > PAUSES[-1]:
            logging.getLogger("spectrove").warning("%s asks to wait %d s.", shown, answer.wait)
        time.sleep(max(PAUSES[attempt], answer.wait))
    raise StorageError(f"{shown} keeps failing: {reason}. Check the address, or try again later.")


def without_secrets(error: Exception, secrets: Collection[str]) -> str:
    text = public_url(str(error) or type(error).__name__)
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return " ".join(text.split()).rstrip(".")


def _refusal(error: Exception, status: int | None, shown: str, reason: str) -> Exception | None:
    """The error to raise at once, or `None` if trying again may help."""
    if status in _TRY_AGAIN:
        return None
    if status == _PRECONDITION_FAILED:
        return FileExistsError(shown)
    if status == _PAST_THE_END:
        return PastTheEndError(shown)
    if isinstance(error, PermissionError) or status in (401, 403) or "Credential" in repr(error):
        return DeniedError(f"Access to {shown} is refused: {reason}. Check your credentials.")
    if "bucket does not exist" in reason:
        return StorageError(f"The bucket of {shown} does not exist. Check its name, or create it.")
    # fsspec's HTTP `info` takes even a lost connection for a missing file.
    disconnected = status is None and type(error.__cause__).__module__.startswith("aiohttp")
    if status == 404 or (isinstance(error, FileNotFoundError) and not disconnected):
        return MissingError(f"{shown} does not exist. Check the address.")
    if status == 501 or isinstance(error, NotImplementedError):
        return UnsupportedError(f"{shown} does not support the request: {reason}.")
    mistakes = (TypeError, ValueError, IsADirectoryError)
    if status or isinstance(error, mistakes) or "ParamValidation" in type(error).__name__:
        return StorageError(f"{shown} can't be used: {reason}. Check the address and its options.")
    return None
