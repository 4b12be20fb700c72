"""Receiving the body of an HTTP reply, in bounded time and memory."""

import asyncio
from collections.abc import Awaitable, Callable

from spectrove.store import retries

Sink = Callable[[bytes], object]

_LEAST_BYTES = 64 << 10
_PIECE_BYTES = 4 << 20


def range_header(start: int, stop: int | None) -> dict[str, str]:
    if not start and stop is None:
        return {}
    return {"Range": f"bytes={start}-{'' if stop is None else stop - 1}"}


async def receive(
    read: Callable[[int], Awaitable[bytes]], sink: Sink, start: int, stop: int | None
) -> None:
    """Pass on a body's bytes from `start` to `stop`, and read no further.

    Each 64 kB must come within the deadline. So a download of any size may take its time, while
    a server that drips bytes is given up.
    """
    clock, position, due = asyncio.get_running_loop().time, 0, _LEAST_BYTES
    async with asyncio.timeout(retries.DEADLINE_SECONDS) as deadline:
        while piece := await read(_PIECE_BYTES):
            sink(piece[max(start - position, 0) : None if stop is None else stop - position])
            position += len(piece)
            if stop is not None and position >= stop:
                return
            if position >= due:
                due = position + _LEAST_BYTES
                deadline.reschedule(clock() + retries.DEADLINE_SECONDS)
