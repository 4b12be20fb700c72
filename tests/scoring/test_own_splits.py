"""Mistakes that are easy to make with recipes and lines of one's own."""

import pytest
from own_instruments import own_benchmark

from spectrove.api.contracts import new_like


def test_splits_that_repeat_each_other_are_named(tmp_path):
    _, root = own_benchmark(tmp_path, records=(20, 10), seeding="spektran")
    with pytest.warns(UserWarning, match="10 of the 10 records of my-test share .* keyed"):
        new_like("ch4-t1-v1", "mine", {"train": "my-train", "test": "my-test"}, root)


def test_lines_that_would_go_unused_are_refused(cli, tmp_path):
    done = cli("run", "ch4-t1-v0", "--lines", "ch4.par", "--root", tmp_path)
    assert "would go unused" in done.err
