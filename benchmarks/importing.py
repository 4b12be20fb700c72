"""Importing scans and wide tables, beside loops that only read them and save one NPY file."""

import shutil
import sys

import numpy as np

from benchmarks.harness import SPECTROVE, Row, measure, report, scratch

POINTS = 2000
_LOOP = """
import glob, numpy as np
{prepare}
np.save("out.npy", np.stack([{read} for file in sorted(glob.glob("scans/*.csv"))]))
"""
_PEERS = {
    "np.loadtxt loop": _LOOP.format(
        prepare="", read="np.loadtxt(file, delimiter=',', skiprows=1)[:, 1]"
    ),
    "pandas loop": _LOOP.format(prepare="import pandas as pd", read="pd.read_csv(file).y.values"),
}
_WIDE = "import numpy as np, pandas as pd; np.save('out.npy', pd.read_csv('wide.csv').values)"


def _import(folder, *arguments):
    command = [SPECTROVE, "import", *arguments, "--name", "lab", "--label", "ppm", "--root", "root"]
    run = measure(command, cwd=folder)
    shutil.rmtree(folder / "root")
    return run


def _labels(folder, count):
    rows = "".join(f"{number},{number % 97},{number % 20}\n" for number in range(count))
    (folder / "labels.csv").write_text(f"file,ppm,day\n{rows}")
    return "--table", "labels.csv", "--id", "file", "--split-by", "day"


def _cells(rng):
    """Some spectra as text, which the files take in turn."""
    return [[f"{value:.9g}" for value in rng.random(POINTS)] for _ in range(97)]


def _scans(folder, count, rng):
    (folder / "scans").mkdir(exist_ok=True)
    texts = [
        "x,y\n" + "".join(f"{6000 + at / 64:.6f},{cell}\n" for at, cell in enumerate(cells))
        for cells in _cells(rng)
    ]
    for number in range(count):
        (folder / f"scans/{number}.csv").write_text(texts[number % len(texts)])
    ours = _import(folder, "scans", *_labels(folder, count))
    for peer, code in _PEERS.items():
        theirs = measure([sys.executable, "-c", code], cwd=folder)
        yield Row(f"{count:,} scans", ours.seconds, "s", peer, theirs.seconds)


def _wide(folder, count, rng):
    lines = [",".join(cells) for cells in _cells(rng)]
    with (folder / "wide.csv").open("w") as file:
        print("ppm", *range(POINTS), sep=",", file=file)
        file.writelines(f"{number},{lines[number % len(lines)]}\n" for number in range(count))
    ours, theirs = _import(folder, "wide.csv"), measure([sys.executable, "-c", _WIDE], cwd=folder)
    job = f"a wide CSV table of {(folder / 'wide.csv').stat().st_size / 1e6:.0f} MB"
    yield Row(job, ours.seconds, "s", "pandas", theirs.seconds)
    yield Row(job, ours.megabytes, "MB", "pandas", theirs.megabytes, "under 500 MB")


def _array(folder, count, rng):
    with (folder / "spectra.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (count, POINTS)}
        np.lib.format.write_array_header_1_0(file, header)
        for _ in range(count // 1000):
            file.write(rng.random((1000, POINTS)))
    ours = _import(folder, "spectra.npy", *_labels(folder, count))
    yield Row("an NPY file of 2 GB", ours.seconds)
    yield Row("an NPY file of 2 GB", ours.megabytes, "MB", target="under 500 MB")


def main():
    rng, rows = np.random.default_rng(0), []
    for job, count in [(_scans, 1000), (_scans, 10_000), (_wide, 20_000), (_array, 125_000)]:
        rows += job(folder := scratch("importing"), count, rng)
    shutil.rmtree(folder)
    report(f"Importing spectra of {POINTS:,} points", rows)


if __name__ == "__main__":
    main()
