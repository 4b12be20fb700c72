"""A side file that no dataset of a contract would use."""


def test_lines_that_would_go_unused_are_refused(cli, tmp_path):
    done = cli("run", "ch4-t1-v0", "--lines", "ch4.par", "--root", tmp_path)
    assert "would go unused" in done.err
