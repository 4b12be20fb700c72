"""Endless batches, beside a build of as many records of the same recipe.

    python -m benchmarks.endless [JOB ...] [--scale 0.1]

Each figure is a whole Python process, with start-up, on every core. A `DataLoader`'s leaves out the
import of PyTorch, and is measured only where that is installed.
"""

import argparse
import shutil
import sys
from importlib.util import find_spec

import yaml

from benchmarks.harness import Row, Run, measure, report, scratch
from spectrove import shipped

# Each job's recipe, and how many times its usual size is drawn.
JOBS = {
    "t1": ("ch4-t1-train-v1", 10),
    "t4": ("ch4-t4-train-v1", 1),
    "ndir": ("ch4-ndir-train-v1", 30),
    "table": ("rtm-a-train-500", 2),
}
BUILDER = "import sys, spectrove; spectrove.build(sys.argv[1], sys.argv[2])"
READER = """
import itertools, sys, time
name, records, size, workers = sys.argv[1], *map(int, sys.argv[2:])
if workers:
    from torch.utils.data import DataLoader
start = time.perf_counter()
import spectrove
batches = spectrove.batches(name, size, endless=True)
if workers:
    batches = DataLoader(batches, batch_size=None, num_workers=workers)
for batch in itertools.islice(batches, records // size):
    pass
print(time.perf_counter() - start)
"""


def side_by_side(job: str, scale: float) -> list[Row]:
    (name, factor), folder = JOBS[job], scratch("endless")
    recipe = yaml.safe_load(shipped.recipe_files()[name].read_text())
    records = recipe["n_records"] = 256 * max(round(recipe["n_records"] * factor * scale / 256), 1)
    (folder / "ours.yaml").write_text(yaml.safe_dump(recipe))
    built = measure(
        [sys.executable, "-c", BUILDER, folder / "ours.yaml", folder / "root"],
        repeats=3,
        before=lambda: shutil.rmtree(folder / "root", ignore_errors=True),
    )

    def read(size: int, workers: int = 0) -> Run:
        return measure([sys.executable, "-c", READER, name, records, size, workers], repeats=3)

    def row(label: str, seconds: float, target: str = "") -> Row:
        return Row(label, seconds, "s", "build", built.seconds, target)

    run = read(256)
    rows = [
        row(f"{name}, {records:,} records in batches of 256", run.seconds, "1×"),
        Row("  CPU time", run.cpu_seconds, "s", "build", built.cpu_seconds),
    ]
    if job == "t1":
        rows.append(Row("  peak memory", run.megabytes, "MB", "build", built.megabytes))
        rows.append(row("  in batches of 16", read(16).seconds, "1×"))
        if find_spec("torch"):
            rows.append(row("  through a DataLoader with 2 workers", float(read(256, 2).output)))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description="Time endless batches beside a build.")
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"{', '.join(JOBS)}; default all")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every record count")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"unknown jobs: {', '.join(unknown)}")
    rows = [row for job in options.jobs or JOBS for row in side_by_side(job, options.scale)]
    scratch("endless")
    report("Endless batches", rows)


if __name__ == "__main__":
    main()
