import json

import pytest

from spectrove.atmosphere.amlec.submissions import list_entries, parse_metadata
from spectrove.errors import InputError, MissingError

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


def test_entries_of_a_challenge_folder(tmp_path):
    for key in ("A/predictions/my_net_A1.h5", "B/predictions/my_net_B2.h5", "A/predictions/.keep"):
        (tmp_path / f"scenario{key}").parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"scenario{key}").touch()
    assert [(each.model, each.track) for each in list_entries(tmp_path)] == [
        ("my_net", "A1"),
        ("my_net", "B2"),
    ]
    for within in ("scenarioA", "scenarioA/predictions"):
        (entry,) = list_entries(tmp_path / within)
        assert entry.url == str(tmp_path / "scenarioA/predictions/my_net_A1.h5")
    (tmp_path / "scenarioA/predictions/final.h5").touch()
    with pytest.raises(InputError, match="names no track"):
        list_entries(tmp_path)
    with pytest.raises(MissingError):
        list_entries(tmp_path / "elsewhere")
