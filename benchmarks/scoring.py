"""Scoring beside SPEKTRAN's evaluator and a plain NumPy script, and the memory of an import.

It needs about 8 GB of disk, and gives it back.
"""

import json
import math
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
import yaml

import spectrove
from benchmarks.harness import SPECTROVE, Command, Row, measure, report, scratch, spektran_python
from spectrove import shipped
from spectrove.atmosphere.variable_names import FUNCTIONS

RECORDS = 10_000
WAVELENGTHS = 1e7 / np.arange(25010, 3985, -5)
PARAMETERS = "O3STR,H2OSTR,VIS,G,ASTMX,SSA,PARM2,OBSZEN,PARM1"
SURFACE = 0.3 + 0.1 * np.sin(WAVELENGTHS / 200)
REPEATS = 3

PLAIN_SCRIPT = """
import sys, h5py, numpy as np
with h5py.File(sys.argv[1] + "/refInterp.h5") as file:
    radiance, nm, sun = file["LUTdata"][:], file["wvl"][0], file["LUTheader"][:, 6]
with h5py.File(sys.argv[2]) as file:
    Lp0, Edir0, Edif0, S, tdir, tdif = np.split(file["LUTdata"][:], 6, axis=1)
rho = np.interp(nm, *np.loadtxt(sys.argv[1] + "/refldb.txt", delimiter=",").T[:2])
E = Edir0 * np.cos(np.radians(sun))[:, None] + Edif0
ground = np.pi * (radiance - Lp0)
spectrum = 100 * np.nanmean(np.abs(ground / (E * (tdir + tdif) + ground * S) - rho) / rho, axis=0)
bands = [(931, 945), (1100, 1160), (1300, 1500), (1750, 1980), (2420, np.inf)]
print(spectrum[~np.any([(nm > low) & (nm < high) for low, high in bands], axis=0)].mean())
"""


def ours(root: Path, *arguments: str | Path) -> Command:
    return [SPECTROVE, *arguments, "--root", root, "--json"]


def check_equal(our_output: str, key: str, theirs: float) -> None:
    if not math.isclose(value := json.loads(our_output)["scores"][key], theirs, rel_tol=1e-4):
        sys.exit(f"{key} is {value} here, and {theirs} from the peer.")


def gas_predictions(folder: Path, records: int) -> str:
    """Build a T1 test split of this size with its contracts, and write noisy predictions."""
    name, root = f"test-{records}", folder / "root"
    recipe = yaml.safe_load((shipped.RECIPES / "gas/ch4-t1-test-v0-10k.yaml").read_text())
    text = yaml.safe_dump(recipe | {"dataset_id": name, "n_records": records}, sort_keys=False)
    (folder / "recipe.yaml").write_text(text)
    spectrove.build(folder / "recipe.yaml", root=root)
    for task in ("t1", "t2"):
        like = ["--like", f"ch4-{task}-v0", "--test", name, "--out", f"{task}.yaml", "--replace"]
        measure(ours(root, "contract", "new", *like), cwd=folder)
    truth, rng = spectrove.open(name, root=root, truth=True), np.random.default_rng(0)
    ids = truth.record_id.to_numpy()
    guesses = truth.concentration_ppm.to_numpy() + rng.normal(0, 3, records)
    lines = sorted(f"{each},{guess:.6f}\n" for each, guess in zip(ids, guesses, strict=True))
    (folder / "t1.csv").write_text("record_id,concentration_ppm\n" + "".join(lines))
    spectra = truth.absorbance_clean.to_numpy()
    with h5py.File(folder / "t2.h5", "w") as file:
        group = file.create_group("predictions")
        for row in ids.argsort():  # SPEKTRAN's users go through records in the order of their ids.
            group[ids[row]] = spectra[row] + 1e-3 * rng.random(spectra.shape[1])
    return name


def gas_rows(folder: Path) -> Iterator[Row]:
    root, name = folder / "root", gas_predictions(folder, RECORDS)
    measure(ours(root, "export", name, "--out", folder / "truth.h5"))
    evaluator = [spektran_python(), "-m", "spektran.benchmark.evaluate", "--truth", "truth.h5"]
    for task, file, key, job, target in (
        ("T1-concentration", "t1.csv", "mae_ppm", "10k T1 predictions", "5×, goal 7×"),
        ("T2-denoising", "t2.h5", "spectral_rmse", "10k T2 spectra", "5×, goal 10×"),
    ):
        command = ours(root, "score", f"{task[:2].lower()}.yaml", file)
        run = measure(command, repeats=2 * REPEATS + 1, cwd=folder)
        peer = measure([*evaluator, "--task", task, "--predictions", file], cwd=folder)
        check_equal(run.output, key, json.loads(peer.output)["scores"][key])
        yield Row(f"score {job}", run.seconds, "s", "SPEKTRAN", peer.seconds, target)
    yield Row("its memory", run.megabytes, "MB", "SPEKTRAN", peer.megabytes, "under 500 MB")
    gas_predictions(folder, 10 * RECORDS)
    run = measure(ours(root, "score", "t2.yaml", "t2.h5"), cwd=folder)
    yield Row("score 100k T2 spectra", run.seconds)
    yield Row("its memory", run.megabytes, "MB", target="under 500 MB")


def write_challenge(folder: Path) -> None:
    """Made-up tables of the challenge's size: smooth, with no digit that repeats."""
    for part in ("train", "reference", "predictions"):
        (folder / part).mkdir(parents=True)
    rng = np.random.default_rng(0)
    header, width = rng.uniform(10, 60, (RECORDS, 9)), len(WAVELENGTHS)
    levels = np.array([20, 900, 150, 0.1, 0.7, 0.1])[:, None]
    shapes = (levels * (1 + 0.3 * np.sin(WAVELENGTHS / 37))).astype(np.float32)
    with (
        h5py.File(folder / "train/train10000.h5", "w") as train,
        h5py.File(folder / "reference/refInterp.h5", "w") as truth,
        h5py.File(folder / "predictions/plain_A1.h5", "w") as plain,
        h5py.File(folder / "predictions/deflated_A1.h5", "w") as deflated,
    ):
        for file in (train, truth):
            file.update(LUTheader=header, wvl=WAVELENGTHS[None])
            file["LUTheader"].attrs["varnames"] = PARAMETERS
        train.attrs["outnames"] = ",".join(FUNCTIONS)
        shape = (RECORDS, 6 * width)
        radiance = truth.create_dataset("LUTdata", (RECORDS, width), "f4")
        tables = [file.create_dataset("LUTdata", shape, "f4") for file in (train, plain)]
        tables.append(deflated.create_dataset("LUTdata", shape, "f4", compression=1))
        step = 4 * tables[-1].chunks[0]
        for rows in (slice(start, start + step) for start in range(0, RECORDS, step)):
            cosine = np.cos(np.radians(header[rows, 6:7]))
            values = shapes * (1 + 0.1 * rng.random((len(cosine), 6, 1), np.float32))
            lp0, edir0, edif0, albedo, tdir, tdif = values.transpose(1, 0, 2)
            reaching = (edir0 * cosine + edif0) * (tdir + tdif) / np.pi
            radiance[rows] = 1.01 * (lp0 + reaching * SURFACE / (1 - albedo * SURFACE))
            for table in tables:
                table[rows] = values.reshape(len(values), -1)
    surface = np.column_stack([WAVELENGTHS, SURFACE, SURFACE])
    np.savetxt(folder / "reference/refldb.txt", surface, delimiter=",")


def table_rows(folder: Path) -> Iterator[Row]:
    root, scenario = folder / "root", folder / "scenarioA"
    write_challenge(scenario)
    run = measure(ours(root, "import", scenario / "train/train10000.h5"))
    yield Row("import a 1 GB training file", run.seconds)
    yield Row("its memory", run.megabytes, "MB", target="under 500 MB")
    measure(ours(root, "import", scenario / "reference/refInterp.h5"))
    for kind, repeats in (("plain", REPEATS), ("deflated", 1)):
        file = scenario / f"predictions/{kind}_A1.h5"
        run = measure(ours(root, "score", "amlec-a1", file), repeats=REPEATS)
        script = [sys.executable, "-c", PLAIN_SCRIPT, scenario / "reference", file]
        peer = measure(script, repeats=repeats)
        check_equal(run.output, "mre_pct", float(peer.output))
        job = f"score 10,000 × 25,230 values, {kind}"
        yield Row(job, run.seconds, "s", "NumPy", peer.seconds, "2×, goal 4×")
        yield Row("its memory", run.megabytes, "MB", "NumPy", peer.megabytes, "under 500 MB")


def main() -> None:
    for title, rows in (("Scoring gas predictions", gas_rows), ("Look-up tables", table_rows)):
        folder = scratch("scoring")
        report(title, list(rows(folder)))
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
