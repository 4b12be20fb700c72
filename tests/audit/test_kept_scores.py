"""The baselines' scores that a root keeps: a mirror takes them, and a challenge looks at them."""

import shutil

import pytest
from own_records import benchmark, build, records

import spectrove
from spectrove.errors import InputError


def test_a_mirror_takes_the_scores_that_its_destination_lacks(tmp_path):
    root, copy = build(tmp_path / "root"), tmp_path / "copy"
    name = benchmark(root, baselines=["ridge"]).check().name
    spectrove.mirror(root, copy)
    assert "ridge" in spectrove.score(name, records("test").y.values + 0.5, root=copy).skill
    [own] = copy.glob("baseline-scores/*/*-test.json")
    own.write_text("{}")
    spectrove.mirror(root, copy)
    assert own.read_text() == "{}"


def test_a_challenge_refuses_scores_from_when_its_labels_were_open(tmp_path):
    earlier, root = build(tmp_path / "earlier"), build(tmp_path / "root", "gated")
    benchmark(earlier, baselines=["ridge"]).check()
    contract = benchmark(root, baselines=["ridge"]).check()
    shutil.copytree(earlier / "baseline-scores", root / "baseline-scores", dirs_exist_ok=True)
    with pytest.raises(InputError, match=r"are open in \S+/baseline-scores/\S+-test\.json\. "):
        spectrove.Challenge.create(contract, "cup", root, inbox=tmp_path / "inbox", deadline="1d")
