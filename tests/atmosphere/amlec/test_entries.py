"""The prediction files in a challenge folder."""

import pytest

import spectrove
from spectrove.atmosphere.amlec.ranking import list_entries
from spectrove.errors import InputError, MissingError


def test_entries_of_a_challenge_folder(tmp_path):
    for key in ("A/predictions/my_net_A1.h5", "B/predictions/my_net_B2.h5", "A/predictions/.keep"):
        (tmp_path / f"scenario{key}").parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"scenario{key}").touch()
    assert list(list_entries(tmp_path)) == [
        ("my_net", "A1"),
        ("my_net", "B2"),
    ]
    for within in ("scenarioA", "scenarioA/predictions"):
        ((url, _),) = list_entries(tmp_path / within).values()
        assert url == str(tmp_path / "scenarioA/predictions/my_net_A1.h5")
    (tmp_path / "scenarioA/predictions/final.h5").touch()
    with pytest.raises(InputError, match="names no track"):
        list_entries(tmp_path)
    with pytest.raises(MissingError):
        spectrove.rank(tmp_path / "elsewhere")
