import bz2
import csv
import gzip
import io
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spectrove.errors import InputError
from spectrove.io import text
from spectrove.io.files import LocalFile
from spectrove.io.tables import file_table

CLEAN = "record_id,concentration_ppm\na,1234.5\nb,-0.25\n"
AS_PEOPLE_SAVE_IT = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": f"Résumé, 20 °C\r\n{CLEAN}".encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": "record_id;concentration_ppm\na;1.234,5\nb;-0,25\n",
    "thousands commas": 'record_id,concentration_ppm\na,"1,234.5"\nb,−0.25\n',
    "thousands spaces": "record_id\tconcentration_ppm\na\t1\u00a0234,5\nb\t-2,5E-1\n",
    "quotes and spaces": '"Record ID" , "Concentration (ppm)"\n" a ", "1234.5"\nb\u00a0, -.25',
    "aligned": "record_id  concentration_ppm\n        a   1234.5\n        b    -0.25\n",
    "numpy": "# record_id concentration_ppm\na 1234.5\nb -0.25\n",
    "index and extras": ',note,concentration_ppm,record_id,\n0,"x,\ny",1234.5,a,\n1,,-0.25,b,\n',
    "title and empty rows": f'sep=,\n"My model, record_id\n\n,,\n{CLEAN}\n  \n,\n',
}


def table_of(folder, content, required=("record_id", "concentration_ppm")):
    path = folder / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file_table(LocalFile(path, str(path)), required)


@pytest.mark.parametrize("way", AS_PEOPLE_SAVE_IT)
def test_a_table_as_people_save_it(tmp_path, way):
    table = table_of(tmp_path, AS_PEOPLE_SAVE_IT[way])
    assert table.text("record_id") == ["a", "b"]
    assert table.numbers("concentration_ppm").tolist() == [1234.5, -0.25]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,1.5\nb,2.5\n", "no column record_id, concentration_ppm"),
        ("record_id,ppm\na,1\n", "no column concentration_ppm; .* 'record_id', 'ppm'"),
        ("record_id,concentration_ppm\n", "no rows"),
        (CLEAN + "c,1,5\n", "line 4: .* both the decimal mark and the separator"),
        (CLEAN + '\n"c\nd",1\ne,1,,x\n', "line 7: .* starts 'e', has 4"),
        (CLEAN + '"c,1\nd,2\n', "line 4: a quote is left open"),
        (CLEAN + 'c,1,",",","\n', "line 4: .* has 4"),
        (CLEAN + "c", "line 4: .* truncated"),
        (CLEAN + "c,#DIV/0!\n", "line 4, column concentration_ppm: '#DIV/0!' is not a number"),
        (CLEAN + "Total,1234.25\n", "'Total' is no data"),
        ('record_id,concentration_ppm\na,"1,234"\n', "could be 1234 or 1.234"),
        ("record_id\tconcentration_ppm\na\t1,234\n", "could be 1234 or 1.234"),
        ("record_id;x;concentration_ppm\na;0,5;1.234\n", "could be 1.234 or 1234"),
        ("record_id;concentration_ppm\na;1,5\nb;2.5\n", "another decimal mark"),
        ("record_id;concentration_ppm\na;0,512\nb;12.345\n", "line 3.* another decimal mark"),
        (CLEAN + 'c,"12,345"\n', "line 4.* another decimal mark"),
        ("record_id,concentration_ppm,Concentration ppm\na,1,2\n", "2 columns named"),
        (b"PK\x03\x04 a workbook", "Save it as CSV"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        table_of(tmp_path, content).numbers("concentration_ppm")


@given(
    values=st.lists(st.floats(allow_infinity=False), min_size=1, max_size=5),
    name=st.text(st.characters(categories=["Lo", "So"]) | st.sampled_from("é−,;"), min_size=1),
    dialect=st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("|", ".")]),
)
def test_whatever_pandas_writes_is_read_exactly(tmp_path_factory, values, name, dialect):
    text = pd.DataFrame({"x": values, "name": name}).to_csv(sep=dialect[0], decimal=dialect[1])
    table = table_of(tmp_path_factory.mktemp("table"), text, ["x", "name"])
    np.testing.assert_array_equal(table.numbers("x"), values)
    assert table.text("name")[0] == pd.Series([name]).str.normalize("NFC")[0]


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-02-01", "2024-02-13"),
        ("2024-02-01T01:00+01:00", "2024-02-13T00:00Z"),
        ("01/02/2024", "13/02/2024"),
        ("2/1/2024 00:00", "2/13/2024 00:00"),
        ("01.02.2024", "13.02.2024"),
        ("2024/02/01", "2024/02/13"),
        ("1 Feb 2024", "13 Feb 2024"),
    ],
)
def test_dates(tmp_path, cells):
    table = table_of(tmp_path, "time,x\n{},1\nNA,2\n{},3".format(*cells), ["time"])
    np.testing.assert_array_equal(
        table.times("time"), np.array(["2024-02-01", "NaT", "2024-02-13"], "M8[s]")
    )


def test_day_and_month_are_not_guessed(tmp_path):
    table = table_of(tmp_path, "time\n01/01/2024\n01/02/2024\n", ["time"])
    with pytest.raises(InputError, match=r"line 3.*day or the month first"):
        table.times("time")
    assert table.times("time", "%d/%m/%Y")[1] == np.datetime64("2024-02-01")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_long_table_is_read_in_pieces_and_in_little_memory(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(text, "_PIECE_BYTES", 1 << 12)
    ids = [f"id-{row}" for row in range(19_999)] + ["é"]
    rows = (f"{name};{row},5\n" + "\n" * (row == 5) for row, name in enumerate(ids))
    content = ("record_id;concentration_ppm\n" + "".join(rows)).encode(encoding)
    tracemalloc.start()
    table = table_of(tmp_path, content)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 30 * len(ids)
    assert table.text("record_id") == ids
    assert table.numbers("concentration_ppm").tolist() == (np.arange(len(ids)) + 0.5).tolist()
    assert table.place(len(ids) - 1).endswith("line 20002")


@given(
    rows=st.lists(
        st.tuples(
            st.lists(st.text('ab ,;"\n', max_size=4), min_size=2, max_size=2), st.integers(0, 2)
        ),
        min_size=1,
        max_size=5,
    ),
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_cells_and_lines_are_those_that_python_wrote(tmp_path_factory, rows, delimiter, quoting):
    text, lines = io.StringIO(), []
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n")
    writer.writerow(["x", "row", "y"])
    for number, ((x, y), surplus) in enumerate(rows):
        writer.writerow([x, number, y] + [""] * surplus)
        lines.append(text.getvalue().count("\n"))
        writer.writerow([""] * surplus)
    table = table_of(tmp_path_factory.mktemp("table"), text.getvalue(), ["x", "y"])
    assert table.text("x") == [x.strip() for (x, _), _ in rows]
    assert table.text("y") == [y.strip() for (_, y), _ in rows]
    assert list(table.lines) == lines


def test_a_quote_inside_a_cell_is_text(tmp_path):
    table = table_of(
        tmp_path, 'gauge,site\n5" funnel, "Paris, France"\n8" funnel,Oslo\n', ["gauge"]
    )
    assert table.text("gauge") == ['5" funnel', '8" funnel']
    assert table.text("site") == ["Paris, France", "Oslo"]


def test_a_csv_file_is_read_without_slow_imports(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN)
    script = (
        "import pathlib, sys\n"
        "from spectrove.io.tables import LocalFile, file_table\n"
        "table = file_table(LocalFile(pathlib.Path('a.csv'), ''), ['record_id'])\n"
        "first = table.numbers('concentration_ppm')[0]\n"
        "print(first, {'pandas', 'pyarrow.compute'} & {*sys.modules})"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed == "1234.5 set()\n"
