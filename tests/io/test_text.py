"""Reading text in any encoding and compression."""

import bz2
import gzip
import io
import lzma
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spectrove.errors import InputError
from spectrove.io.files import file_format
from spectrove.io.text import read_lines, read_text


@given(
    text=st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")),
    declaration=st.sampled_from(["", "# coding: cp1252\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
def test_unicode_text_is_read_exactly(text, declaration, encoding):
    assert read_text((declaration + text).encode(encoding), "a.txt") == declaration + text


@pytest.mark.parametrize("text", ["é", "20 °C", "“Müller” – 5 €", "x" * 100_000 + "ß"])
def test_windows_text_is_read_exactly(text):
    assert read_text(text.encode("cp1252"), "a.txt") == text


def test_bytes_that_fit_no_encoding_are_refused():
    with pytest.raises(InputError, match=r"a\.txt is not text"):
        read_text(b"abc\x81", "a.txt")


@pytest.mark.parametrize(
    ("compress", "kind"),
    [(bytes, "text"), (gzip.compress, "gzip"), (bz2.compress, "bz2"), (lzma.compress, "lzma")],
)
def test_lines_are_read_whatever_their_compression_and_ends(compress, kind):
    stream = io.BytesIO(compress("a\r\né\rc\n\x0cd".encode("utf-16")))
    assert file_format(stream) == kind
    assert list(read_lines(stream, "a.txt", 100)) == ["a\n", "é\n", "c\n", "\x0cd"]


def test_a_large_text_is_not_held_in_memory():
    stream = io.BytesIO((("é" + "x" * 997 + "\n") * 40_000).encode())
    read_text(b"imported", "")
    tracemalloc.start()
    assert sum(line.startswith("é") for line in read_lines(stream, "a.txt", 1 << 30)) == 40_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15e6
