"""The hash of a file and of a folder."""

import hashlib

import pytest

from spectrove.documents import content_hash
from spectrove.errors import MissingError
from spectrove.io.file_hash import file_hash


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
