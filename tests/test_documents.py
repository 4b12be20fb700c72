from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spectrove.documents import Document, content_hash, convert, parse, to_yaml
from spectrove.errors import InputError


class Lamp(Document, frozen=True):
    watts: float
    colour: Literal["red", "green"] = "red"


class Room(Document, frozen=True):
    lamps: list[Lamp]
    walls: dict[Literal["north", "south"], Lamp] = {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lamps: [{wats: 1}]", r"room.yaml: lamps\[0\].wats: unknown key. Did you mean 'watts'"),
        ("watts: 1", r"watts: unknown key.* belongs at walls\.NAME\.watts"),
        ("walls: {nort: {}}", r"room.yaml: walls\.nort: unknown key. Did you mean 'north'\?$"),
        ("lamps: [{}]", r"lamps\[0\].watts: this key is missing"),
        ("lamps: [{watts: lots}]", r"lamps\[0\].watts: Expected `float`.*lots"),
        ("lamps: [{watts: 1, colour: gren}]", "Did you mean 'green'"),
        ("lamps: []\nlamps: []", "line 2: the key 'lamps' appears twice"),
        ("lamps:\n\t- 1", "line 2.*no tabs"),
        ("lamps:", "lamps: .*Give it a value"),
        ("lamps: 3", r"square brackets: \[3\]"),
        ("lamps: [{watts: 1, 2: 3}]", r"lamps\[0\]: a key reads as a number.*quotes"),
        ("lamps: 0x_", "line 1: '0x_' is no int"),
        ("lamps: !!bool maybe", "line 1: 'maybe' is no bool"),
        ("lamps: []\n---\n", "expected a single document"),
        ("just words", "no 'key: value' lines"),
        ("a: !!python/name:os.getcwd", "line 1"),
        ("a: " + "[" * 99 + "]" * 99, "nests deeper than 32"),
        ("a: &a [*a]", "holds over"),
        (
            "a0: &a0 1\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "over",
        ),
    ],
)
def test_a_bad_document_is_refused_with_its_place(text, message):
    with pytest.raises(InputError, match=message):
        convert(parse(text, "room.yaml"), Room, "room.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_numbers_and_dates_read_as_people_mean_them(encoding):
    text = "small: 1e-5\r\nday: 2001-02-30\r\nname: é\r\n"
    assert parse(text.encode(encoding), "") == {"small": 1e-5, "day": "2001-02-30", "name": "é"}


scalars = (
    st.text() | st.integers(-(2**62), 2**62) | st.floats(allow_nan=False, allow_infinity=False)
)
lookalikes = st.sampled_from(["1e5", "no", "NO", "2001-01-01", "1.0"])


@given(st.dictionaries(st.text(), st.lists(scalars | lookalikes), min_size=1))
def test_yaml_keeps_values_and_hash(document):
    again = parse(to_yaml(document), "")
    assert again == document
    assert content_hash(dict(reversed(again.items()))) == content_hash(document)
