"""An entry's `metadata.json`."""

import json

import pytest

from spectrove.challenge.metadata import parse_metadata
from spectrove.errors import InputError

METADATA = {
    "name": "Net 🚀",
    "authors": ["A. One", "B. Two"],
    "affiliations": "Somewhere",
    "description": "A network.",
    "email": "one@example.org",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("layout", [{}, {"indent": "\t", "ensure_ascii": False}])
def test_metadata_as_it_is_saved(encoding, layout):
    content = json.dumps(
        METADATA | {"name": " Net\u00a0🚀\0", "doi": "", "other": 1}, **layout
    ).encode(encoding)
    metadata = parse_metadata(content, "metadata.json")
    assert (metadata.name, metadata.authors) == ("Net 🚀", ("A. One", "B. Two"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"email": "one"}, "email is no address"),
        ({"email": None}, "email"),
        ({"name": " "}, "name"),
        ({"authors": []}, "authors"),
        ({"url": "javascript:alert(1)"}, "https://"),
        ({"doi": "soon"}, "doi is 'soon'"),
        ({"description": "x" * 100_000}, "too large"),
    ],
)
def test_wrong_metadata(change, message):
    with pytest.raises(InputError, match=message):
        parse_metadata(json.dumps(METADATA | change).encode(), "metadata.json")
