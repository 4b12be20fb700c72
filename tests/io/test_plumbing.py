"""The one reader of text, format sniffer, file hash and spool."""

import bz2
import gzip
import hashlib
import io
import lzma
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spectrove.documents import content_hash
from spectrove.errors import InputError, MissingError
from spectrove.io.file_hash import file_hash
from spectrove.io.files import file_format
from spectrove.io.spool import Spool, spool_blocks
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


def test_the_hash_of_a_file_and_of_a_folder(tmp_path):
    with pytest.raises(MissingError):
        file_hash(tmp_path)
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/weights").write_bytes(b"abc")
    digest = hashlib.sha256(b"abc").hexdigest()
    assert file_hash(tmp_path / "inner/weights") == digest
    assert file_hash(tmp_path) == content_hash({"inner/weights": digest})
    with pytest.raises(MissingError):
        file_hash(tmp_path / "absent")


@pytest.mark.parametrize("width", [3, 100_000])
def test_a_spool_is_indexed_like_the_array_that_was_written(width):
    values = np.random.default_rng(0).random((10, 2, width))
    spool = spool_blocks({"x": values[start : start + 4]} for start in range(0, 10, 4))["x"]
    assert spool.shape == values.shape
    for key in (3, -1, np.s_[2:7], np.s_[8:99], np.s_[:0], np.s_[::3, 1], np.s_[4, :, 1:]):
        np.testing.assert_array_equal(spool[key], values[key], strict=True)
    np.testing.assert_array_equal(spool.take([7, 0]), values[[7, 0]])
    with pytest.raises(ValueError, match="shape"):
        spool.append(values[:, 0])


def test_threads_put_records_in_any_order():
    rows = np.zeros(400, [("id", "i8"), ("spectrum", "f4", (5000,))])
    rows["id"] = np.arange(400)
    spool, order = Spool(rows.dtype), np.random.default_rng(0).permutation(400)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda part: spool.put(part, rows[part]), np.split(order, 20)))
    np.testing.assert_array_equal(spool[:], rows)
