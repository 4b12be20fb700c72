"""`spectrove run`, `baseline`, `score`, `compare` and `audit`: the work of a `Benchmark`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

import spectrove
from spectrove.cli.command import Outcome, command
from spectrove.cli.options import (
    command_line,
    named_values,
    split_option,
    tracks_option,
    with_context,
)
from spectrove.errors import without_credentials

if TYPE_CHECKING:
    from spectrove.datasets.context import Context


@command("run")
@click.argument("contract")
@click.option("--baseline", "names", multiple=True, metavar="NAME", help="Run just these.")
@split_option
@click.option("--workers", type=click.IntRange(1), help="The threads that build datasets.")
@with_context(registry=True, side_files=True)
def run_command(contract: str, names: Sequence[str], context: Context, **options: Any) -> Outcome:
    """Build what a contract lacks, run its baselines, and score them."""
    bench = spectrove.Benchmark(contract, context)
    reports = bench.run(names, **options)
    document = {
        "contract": bench.contract.name,
        "contract_hash": bench.contract.content_hash(),
        "baselines": {name: one.replace(command=command_line()) for name, one in reports.items()},
        "seconds": reports.seconds,
        "declined": reports.declined,
    }
    return Outcome(document, reports.__str__)


@command("baseline")
@click.argument("name")
@click.argument("contract")
@click.option("--out", required=True, metavar="URL", help="Its extension names the format.")
@split_option
@click.option("--replace", is_flag=True, help="Overwrite what is at --out.")
@with_context(side_files=True)
def baseline_command(
    name: str, contract: str, out: str, split: str, replace: bool, context: Context
) -> Outcome:
    """Fit one baseline, and write its predictions."""
    bench = spectrove.Benchmark(contract, context)
    bench.write_baseline(name, out, split, replace=replace)
    contract, out = bench.contract.name, without_credentials(out)
    return Outcome(
        {"baseline": name, "contract": contract, "split": split, "out": out},
        f"Wrote the predictions of {name} for {contract} ({split}): {out}",
    )


@command("score")
@click.argument("contract")
@click.argument("predictions")
@split_option
@tracks_option
@click.option(
    "--against",
    metavar="URL",
    help="For a degradation: the same model's predictions or report on the other contract.",
)
@click.option("--model", metavar="URL", help="The model's file or folder, to be named by its hash.")
@click.option("--name", help="What `rank` calls the model; by default the predictions' file name.")
@click.option("--runtime", type=click.FloatRange(0), help="The seconds that predicting took.")
@click.option("--out", metavar="URL", help="Also write the report there, as JSON.")
@with_context(registry=True, side_files=True)
def score_command(
    contract: str, tracks: Sequence[str], out: str | None, context: Context, **options: Any
) -> Outcome:
    """Score predictions under a contract."""
    from spectrove.scoring.ranking import model_name  # `--help` does without NumPy.

    options["name"] = options["name"] or model_name(options["predictions"])
    options["tracks"] = named_values(tracks, "--track")
    report = spectrove.Benchmark(contract, context).score(**options)
    report = report.replace(command=command_line())
    if out:
        report.write(out)
    return Outcome(report, report.__str__)


@command("compare")
@click.argument("contract")
@click.argument("a")
@click.argument("b")
@split_option
@with_context(side_files=True)
def compare_command(contract: str, a: str, b: str, split: str, context: Context) -> Outcome:
    """Say whether predictions A are better than B, or only luckier."""
    comparison = spectrove.Benchmark(contract, context).compare(a, b, split)
    return Outcome(comparison, comparison.__str__)


@command("audit")
@click.argument("contract")
@with_context(side_files=True)
def audit_command(contract: str, context: Context) -> Outcome:
    """Look for leaks, and for scores that a constant guess wins."""
    audit = spectrove.Benchmark(contract, context).audit()
    return Outcome(audit, str(audit), ok=not audit.findings)
