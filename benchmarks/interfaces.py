"""Each job as a whole process, through the command line, Python and Intake.

It runs on a recipe that nothing was tuned to, at two sizes, on disk and on S3. A time that grows
more than tenfold, or a peak memory that grows at all, shows what to look at next.
"""

import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from tabulate import tabulate

from benchmarks.harness import SPECTROVE, Command, Run, measure, scratch

SIZES = (3000, 30_000)
RECIPE = """
dataset_id: mine-{role}
instrument_config: [vi-da-hard-03, vi-da-heldout-07]
n_records: {records}
n_points: 1500
master_seed: {seed}
seeding: keyed
gas: {{molecule: CH4, concentration_ppm: {{low: 5, high: 400}}, path_length_m: 25}}
"""


def python(program: str) -> Command:
    return [sys.executable, "-c", f"import os; root = os.environ['SPECTROVE_ROOT']; {program}"]


def jobs() -> Iterator[tuple[str, Command]]:
    splits = ["--train", "mine-train", "--val", "mine-val", "--test", "mine-test"]
    yield "`build`", [SPECTROVE, "build", "train.yaml", "val.yaml", "test.yaml"]
    yield "`list`", [SPECTROVE, "list"]
    yield "`verify`", [SPECTROVE, "verify"]
    new = [SPECTROVE, "contract", "new", "--like", "ch4-t1-v1", "--name", "mine", *splits]
    yield "`contract new --like`", new
    yield "`baseline ridge`", [SPECTROVE, "baseline", "ridge", "mine", "--out", "ridge.csv"]
    yield "`score`", [SPECTROVE, "score", "mine", "ridge.csv"]
    yield "`compare`", [SPECTROVE, "compare", "mine", "ridge.csv", "ridge.csv"]
    yield "`mirror` to disk", ["sh", "-c", f'{SPECTROVE} mirror "$SPECTROVE_ROOT" copy']
    yield "`export`", [SPECTROVE, "export", "mine-test", "--out", "theirs.h5"]
    yield "`import`", [SPECTROVE, "import", "theirs.h5"]
    yield "`plot`", [SPECTROVE, "plot", "mine-train", "--out", "scans.png"]
    for call in (
        "score('mine', 'ridge.csv')",
        "load('mine', 'train')",
        "open('mine-train').raw_scan[7].values",
        "open('mine-train').raw_scan.sum(skipna=False).values",
    ):
        yield f"`{call}`", python(f"import spectrove; spectrove.{call}")
    epoch = "import spectrove\nfor batch in spectrove.batches('mine', 256, split='train'): pass"
    yield "`batches`, an epoch", python(epoch)
    scan = "['mine-train'].read().raw_scan.sum(skipna=False).values"
    yield "`catalog()`, that sum", python(f"import spectrove; spectrove.catalog(){scan}")
    stock = f"import intake; intake.open_catalog(root + '/catalog.yaml'){scan}"
    yield "stock Intake, that sum", python(stock)


def column(records: int, root: str | None, env: Mapping[str, str]) -> dict[str, Run]:
    folder = scratch("interfaces")
    for seed, (role, share) in enumerate({"train": 1, "val": 10, "test": 5}.items()):
        recipe = RECIPE.format(role=role, records=records // share, seed=seed)
        (folder / f"{role}.yaml").write_text(recipe)
    roots = {"SPECTROVE_ROOT": root or "root", "SPECTROVE_PRIVATE_ROOT": "private"}
    return {name: measure(command, cwd=folder, env={**env, **roots}) for name, command in jobs()}


def main() -> None:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from servers import s3_server

    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    columns = {f"disk, {records:,}": column(records, None, {}) for records in SIZES}
    with s3_server(scratch("interfaces-s3")) as s3:
        columns |= {f"S3, {n:,}": column(n, s3.bucket(), s3.environment()) for n in SIZES}
    rows = [
        [name, *(f"{c[name].seconds:.2f} s, {c[name].megabytes:.0f} MB" for c in columns.values())]
        for name, _ in jobs()
    ]
    print(f"\n### Every interface\n\n{tabulate(rows, ['job', *columns], 'github')}")
    scratch("interfaces"), scratch("interfaces-s3")


if __name__ == "__main__":
    main()
