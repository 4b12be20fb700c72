"""Building and reading gas datasets, beside SPEKTRAN 0.5.0.

    python -m benchmarks.gas_build [JOB ...] [--scale 0.1] [--lines FILE]

SPEKTRAN needs one to two minutes for each job at full size, so pick jobs or scale them down. Small
scales understate the ratios, as starting up then takes most of our time.
"""

import argparse
import shutil
import sys
from pathlib import Path

import yaml

from benchmarks.harness import (
    SPECTROVE,
    Row,
    Run,
    measure,
    megabytes_on_disk,
    report,
    scratch,
    spektran_python,
)
from spectrove import shipped
from spectrove.documents import parse

# Each job's recipe, how many times its usual size it is built, and the ratio to reach.
BUILDS = {
    "t1": ("ch4-t1-train-v0-50k", 1, "20×, goal 40×"),
    "t4": ("ch4-t4-train-v0", 1, "25×, goal 50×"),
    "hitran": ("ch4-t1-train-v0-hitran", 1, "25×, goal 50×"),
    "t5": ("ch4-t5-train-v0", 10, "20×, goal 40×"),
    "t8": ("ch4-h2o-t8-train-v0", 10, "20×, goal 40×"),
    "t9": ("ch4-t9-train-v0", 10, "20×, goal 40×"),
}
ALONE = ("memory", "compile")
OUR_KEYS = ("title", "tasks", "tier", "licence", "credit", "inputs", "labels", "lines_sha256")

# SPEKTRAN gets its lines from HAPI's `fetch`, which is made to load a local file.
SPEKTRAN_WITH_LINES = """
import json, pathlib, runpy, sys, hapi
_, lines, *sys.argv = sys.argv
def fetch(table, molecule, isotopologue, low, high, **options):
    stem = pathlib.Path(hapi.VARIABLES["BACKEND_DATABASE_NAME"], table)
    kept = [line for line in open(lines) if line[:3] == " 61" and low <= float(line[3:15]) <= high]
    pathlib.Path(f"{stem}.data").write_text("".join(kept))
    pathlib.Path(f"{stem}.header").write_text(json.dumps(hapi.HITRAN_DEFAULT_HEADER))
    hapi.storage2cache(table)
hapi.fetch = fetch
runpy.run_path(sys.argv[0], run_name="__main__")
"""
TIMED = """
import sys, time, numpy as np
{imports}
start = time.perf_counter()
scans = {read}
print(len(scans), time.perf_counter() - start)
"""
READERS = {
    "spectrove": (
        "import spectrove, xarray, dask.array, spectrove.api.datasets, spectrove.datasets.lazy",
        "spectrove.open(sys.argv[2], sys.argv[1]).raw_scan.values",
    ),
    "SPEKTRAN": (
        "from spektran.io import read_records",
        "np.stack([each['arrays']['raw_scan'] for each in read_records(sys.argv[1])])",
    ),
    "h5py": (
        "import h5py",
        "np.stack([each['raw_scan'][:] for each in h5py.File(sys.argv[1])['records'].values()])",
    ),
}


def write_recipes(name: str, factor: float, folder: Path) -> int:
    """A shipped recipe at another size, as `ours.yaml` and `theirs.yaml`. Gives its records."""
    recipe = parse((shipped.RECIPES / "gas" / f"{name}.yaml").read_bytes(), name)
    count = "n_series" if "n_series" in recipe else "n_records"
    recipe[count] = max(round(recipe[count] * factor), 1)
    (folder / "ours.yaml").write_text(yaml.safe_dump(recipe))

    def as_file(instrument: str) -> str:
        text = (shipped.CONFIGS / "instruments" / f"{instrument}.yaml").read_text()
        (folder / f"{instrument}.yaml").write_text(f'schema_version: "0.1"\n{text}')
        return str(folder / f"{instrument}.yaml")

    given = recipe["instrument_config"]
    recipe["instrument_config"] = as_file(given) if "mode" in recipe else list(map(as_file, given))
    theirs = {key: value for key, value in recipe.items() if key not in OUR_KEYS}
    (folder / "theirs.yaml").write_text(yaml.safe_dump(theirs))
    return recipe[count] * recipe.get("n_scans_per_series", 1)


def build(folder: Path, *options: str | int | Path, repeats: int = 3, **env: str) -> Run:
    root = folder / "root"
    return measure(
        [SPECTROVE, "build", folder / "ours.yaml", "--root", root, *options],
        repeats=repeats,
        before=lambda: shutil.rmtree(root, ignore_errors=True),
        env=env,
    )


def read_seconds(reader: str, python: Path | str, *arguments: Path | str) -> float:
    imports, read = READERS[reader]
    run = measure([python, "-c", TIMED.format(imports=imports, read=read), *arguments])
    return float(run.output.split()[-1])


def side_by_side(job: str, scale: float, lines: Path | None) -> list[Row]:
    name, factor, target = BUILDS[job]
    folder, python = scratch("gas-build"), spektran_python()
    label = f"{name}, {write_recipes(name, factor * scale, folder):,} records"
    ours_options, theirs_command = [], [python.with_name("spektran")]
    if job == "hitran":
        ours_options = ["--lines", lines]
        theirs_command = [python, "-c", SPEKTRAN_WITH_LINES, lines, *theirs_command]
    theirs = measure([*theirs_command, "generate", "theirs.yaml", "--out", "out"], cwd=folder)
    ours = build(folder, "--workers", 2, *ours_options)

    def row(what: str, mine: float, peers: float, unit: str, target: str = "") -> Row:
        return Row(what, mine, unit, "SPEKTRAN", peers, target)

    rows = [row(f"build {label}", ours.seconds, theirs.seconds, "s", target)]
    if job in ("t1", "t4"):
        rows.append(row("  peak memory", ours.megabytes, theirs.megabytes, "MB", "600 MB"))
    if job == "t1":
        alone, file = build(folder, "--workers", 1, repeats=1), folder / "out" / f"{name}.h5"
        sizes = megabytes_on_disk(folder / "root"), megabytes_on_disk(file.parent)
        reading = read_seconds("spectrove", sys.executable, folder / "root", name)
        theirs_reading = read_seconds("SPEKTRAN", python, file)
        rows += [
            row("  with one worker", alone.seconds, theirs.seconds, "s"),
            row("  on disk", *sizes, "MB", "4×, goal 5×"),
            row("  read every scan", reading, theirs_reading, "s", "25×, goal 50×"),
            Row("  read every scan", reading, "s", "h5py", read_seconds("h5py", python, file)),
        ]
    return rows


def memory(scale: float) -> list[Row]:
    folder = scratch("gas-build")
    records = write_recipes("ch4-t1-train-v0-50k", 10 * scale, folder)
    run = build(folder, "--workers", 2, repeats=1)
    return [
        Row(f"build {records:,} records of T1", run.seconds),
        Row("  peak memory", run.megabytes, "MB", target="600 MB"),
    ]


def first_runs() -> list[Row]:
    rows = []
    for name in ("ch4-t1-val-v0", "ch4-t4-val-v0"):
        folder = scratch("gas-build")
        write_recipes(name, 1, folder)
        run = build(folder, repeats=1, NUMBA_CACHE_DIR=str(folder / "kernels"))
        rows.append(Row(f"first build of {name}, compiling", run.seconds, target="30 s"))
    return rows


def main() -> None:
    jobs = [*BUILDS, *ALONE]
    parser = argparse.ArgumentParser(description="Time gas builds beside SPEKTRAN.")
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"{', '.join(jobs)}; default all")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every record count")
    parser.add_argument("--lines", type=lambda path: Path(path).resolve(), help="a CH4 .par file")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(jobs):
        parser.error(f"unknown jobs: {', '.join(unknown)}")
    if "hitran" in options.jobs and not options.lines:
        parser.error("the job hitran needs --lines")
    rows = []
    for job in options.jobs or [each for each in jobs if options.lines or each != "hitran"]:
        if job in BUILDS:
            rows += side_by_side(job, options.scale, options.lines)
        else:
            rows += memory(options.scale) if job == "memory" else first_runs()
    scratch("gas-build")
    report("Gas datasets", rows)


if __name__ == "__main__":
    main()
