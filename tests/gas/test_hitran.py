"""Line files, and the datasets that are made from them."""

import gzip
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import yaml
from gas_records import small_recipe

from spectrove.building.recipes import source
from spectrove.datasets.context import Context
from spectrove.errors import InputError, StorageError
from spectrove.numerics.hitran import lines_hash, read_lines

TWIN = "ch4-t1-val-v0-hitran"


def record(position, molecule=" 61"):
    """A made-up line."""
    start = f"{molecule}{position:12.6f} 1.000E-21 1.000E-02.06000.075   62.88000.72-.008000"
    return f"{start:127}000000 0 0 0 0 0 0     1.0    1.0"


TEXT = "".join(
    f"{each}\n"
    for each in (record(6047.5), record(6047, " 62"), record(6047, " 2A"), record(6046), record(9))
)


@pytest.fixture
def hitran_stand_in(monkeypatch, tmp_path):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"{record(6046)}\n{record(6047.5)}\n".encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("SPECTROVE_HITRAN_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        yield asked
        server.shutdown()


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace("\n", ",0.1,#\n\n").encode("utf-8-sig"),
        gzip.compress(TEXT.rstrip().encode()),
    ],
    ids=["plain", "crlf", "cr", "marked-with-more-columns", "gzip"],
)
def test_a_file_gives_its_main_isotopologue_in_range(content, tmp_path):
    (tmp_path / "lines").write_bytes(content)
    lines = read_lines([str(tmp_path / "lines")] * 2, 6, 6045, 6049)
    rest = [1e-21, 0.06, 0.075, 0.72, -0.008, 62.88]
    assert lines.tolist() == [[6046, *rest], [6047.5, *rest]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT.encode()[:200], "line 2 is no HITRAN record: it has 39 characters"),
        (TEXT.replace("1.000E-21", "      nan").encode(), "line 1 .*out of range"),
        (b"<html>" * 10**6, "line 1 is no HITRAN record"),
        (gzip.compress(TEXT.encode())[:-20], "truncated or damaged"),
        (record(5000).encode(), "0 lines of CH4"),
    ],
    ids=["cut", "nan", "html", "cut-gzip", "out-of-range"],
)
def test_a_bad_file_is_refused(content, message, tmp_path):
    (tmp_path / "lines").write_bytes(content)
    with pytest.raises(InputError, match=message):
        source(TWIN, Context.at(lines=[tmp_path / "lines"]))


@pytest.mark.parametrize(
    ("written", "value"),
    [(" 3.100-101", 3.1e-101), (" 1.500D-19", 1.5e-19), (" 1.500d-19", 1.5e-19)],
)
def test_fortran_exponents_are_read(written, value, tmp_path):
    (tmp_path / "lines").write_text(record(6047).replace(" 1.000E-21", written))
    assert read_lines([str(tmp_path / "lines")], 6, 6045, 6049)[0, 1] == value


def test_one_file_may_be_given_as_a_string_and_must_reach_the_scan(tmp_path):
    (tmp_path / "lines").write_text(TEXT)
    lines, path = str(tmp_path / "lines"), tmp_path / "mine.yaml"
    assert (
        source(TWIN, Context.at(lines=lines)).description
        == source(TWIN, Context.at(lines=[lines])).description
    )
    path.write_text(yaml.dump(small_recipe(line_source="hitran", wavenumber_range_cm1=[1, 6000])))
    with pytest.raises(InputError, match="the nearest is at 9 cm"):
        source(path, Context.at(lines=lines))


def test_the_76_lines_keep_the_name_and_others_extend_it(shared):
    pinned = source(TWIN, Context.at(lines=[shared / "lines" / "ch4_6042-6052_76.data"]))
    assert pinned.description == source(TWIN).description
    assert pinned.line_lists()["CH4"][:, 1].sum() == pytest.approx(3.2076434e-21, rel=1e-8, abs=0)
    other = source(
        TWIN,
        Context.at(
            lines=[shared / "lines" / f for f in ("h2o_6020-6080.par", "ch4_6042-6079.par")]
        ),
    )
    lines = other.line_lists()["CH4"]
    assert len(lines) == 30
    assert other.description.name == f"{TWIN}-{lines_hash(lines)[:8]}"


def test_lines_are_fetched_once_and_kept(hitran_stand_in, capsys):
    document = small_recipe(line_source="hitran", wavenumber_range_cm1=[6045, 6049])
    first, second = (source(document) for _ in range(2))
    assert hitran_stand_in == ["/lbl/api?iso_ids_list=32&numin=6045.0&numax=6049.0"]
    assert first.description == second.description
    assert np.isfinite(first.rows("record", 0, 2)["raw_scan"]).all()
    assert not capsys.readouterr().out


def test_fetched_lines_that_are_not_the_pinned_ones_are_offered_under_another_name(hitran_stand_in):
    twin = source(TWIN)
    assert not hitran_stand_in
    with pytest.raises(InputError, match="build with --lines") as refusal:
        twin.constants()
    kept = str(refusal.value).split("build with --lines ")[1].split(" to get")[0]
    assert source(TWIN, Context.at(lines=[kept])).description.name.startswith(f"{TWIN}-")


def test_an_unreachable_server_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(StorageError, match=r"127\.0\.0\.1.*--lines"):
        source(TWIN).constants()
