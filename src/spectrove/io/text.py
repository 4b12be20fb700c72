"""Turning the bytes of a user's file into text."""

import importlib
import io
from collections.abc import Iterator
from typing import IO

from spectrove.errors import InputError
from spectrove.io.files import COMPRESSIONS, check_size, file_format, readable

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_PIECE_BYTES = 1 << 20


def read_text(content: bytes, origin: str) -> str:
    """Text that was saved as UTF-8, as UTF-16 with a byte order mark, or as Windows-1252.

    >>> read_text("20 °C".encode("cp1252"), "notes.txt")
    '20 °C'
    """
    import charset_normalizer

    # Given no sample to judge as prose, it takes the first encoding that fits all the bytes.
    match = charset_normalizer.from_bytes(
        content, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None:
        raise InputError(f"{origin} is not text. Save it as UTF-8.")
    return str(match)


def decompressed(stream: IO[bytes]) -> IO[bytes]:
    """The content of a seekable file, which may be compressed with gzip, bzip2 or xz."""
    kind = file_format(stream)
    return importlib.import_module(kind).open(stream) if kind in COMPRESSIONS else stream


def read_lines(stream: IO[bytes], origin: str, max_bytes: int) -> Iterator[str]:
    """The lines of a text file of any size, compressed or not. Every line end becomes LF."""
    for piece in read_pieces(stream, origin, max_bytes):
        yield from io.StringIO(piece, newline="\n")


def read_pieces(stream: IO[bytes], origin: str, max_bytes: int) -> Iterator[str]:
    """The same text in runs of whole lines."""
    with readable(origin, "text"):
        content = decompressed(stream)
        while content.read(_PIECE_BYTES):
            check_size(content.tell(), max_bytes, origin, "expands to")
        content.seek(0)
        while piece := content.read(_PIECE_BYTES):
            # A piece ends with a line. UTF-16, which has zero bytes, can't be cut into pieces.
            piece += content.read() if b"\0" in piece else content.readline()
            yield io.IncrementalNewlineDecoder(None, True).decode(read_text(piece, origin), True)
