"""`spectrove run` and `spectrove baseline`."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

import click

from spectrove.cli.command import Outcome, command, lines_option, table, with_root
from spectrove.cli.scoring import command_line, registry_option, split_option
from spectrove.errors import InputError

if TYPE_CHECKING:
    from spectrove.scoring.contract import BenchmarkContract
    from spectrove.scoring.report import Report
    from spectrove.store.root import Root

_SHOWN_SCORES = 4


def prepared(
    contract: str,
    names: Sequence[str],
    split: str,
    root: "Root",
    lines: Sequence[str],
    *,
    build: bool,
    registry: str | None = None,
) -> "BenchmarkContract":
    """The contract, with its datasets and those of any contract whose model it shares."""
    from spectrove.api.scores import prepare
    from spectrove.baselines.registry import method
    from spectrove.scoring.lookup import find_contract

    found = find_contract(contract, root, registry=registry)
    if not found.data:  # Mistakes are refused before anything is built.
        found.part(split)
        for name in names or [each.name for each in found.baselines]:
            method(name, found)
    for other in {found.submission.same_model_as, *(each.against for each in found.metrics)}:
        if other:
            prepare(other, root, (), lines, build=build)
    build = build or found.data is not None
    return prepare(contract, root, (), lines, build=build, registry=registry)


@command("run")
@click.argument("contract")
@click.option("--baseline", "names", multiple=True, metavar="NAME", help="Run just these.")
@split_option
@lines_option
@click.option("--workers", type=click.IntRange(1), help="Threads that build; one a core.")
@registry_option
@with_root
def run_command(
    contract: str,
    names: Sequence[str],
    split: str,
    lines: Sequence[str],
    workers: int | None,
    registry: str | None,
    root: "Root",
) -> Outcome:
    """Build what a contract lacks, run its baselines, and score them."""
    from spectrove.baselines import registry as shipped
    from spectrove.baselines.interface import UnsuitedError
    from spectrove.baselines.running import fit
    from spectrove.scoring.registry import Registry

    with ExitStack() as stack:
        if workers:
            import dask.config

            stack.enter_context(dask.config.set(num_workers=workers))
        rules = prepared(contract, names, split, root, lines, build=True, registry=registry)
    status = Registry.at(registry, root).status(rules)
    required = names or [each.name for each in rules.baselines]
    reports, seconds, declined = {}, {}, {}
    for name in names or shipped.names(rules):
        started = time.perf_counter()
        try:
            report = fit(name, rules, root, lines).score(split)
        except UnsuitedError as error:
            if name in required:
                raise
            declined[name] = str(error)
        else:
            reports[name] = report.replace(status=status, command=command_line())
            seconds[name] = round(time.perf_counter() - started, 2)
    if not reports:
        reasons = "".join(f" {name}: {reason}" for name, reason in declined.items())
        raise InputError(
            f"No shipped baseline suits {rules.name}.{reasons} Its data is in {root}: score your "
            "own model with `spectrove score`."
        )
    document = {
        "contract": rules.name,
        "contract_hash": rules.content_hash(),
        "baselines": reports,
        "seconds": seconds,
        "declined": declined,
    }
    return Outcome(document, lambda: "\n\n".join(_paragraphs(reports, seconds, declined)))


def _paragraphs(
    reports: Mapping[str, "Report"], seconds: Mapping[str, float], declined: Mapping[str, str]
) -> Iterator[str]:
    from spectrove.scoring.display import number, span

    first = next(iter(reports.values()))
    yield f"{first.contract} {first.contract_version}: {first.split}, {first.status}"
    for track, scored in first.tracks.items():
        if scored.status != "scored":
            continue
        primary, *others = list(scored.scores)[:_SHOWN_SCORES]
        rows = []
        for name, report in reports.items():
            scores, intervals = report.tracks[track].scores, report.tracks[track].intervals
            cells = [number(scores[primary]), span(intervals.get(primary))]
            rows.append([name, *cells, *(number(scores[each]) for each in others)])
        yield table(rows, [f"{track}, n = {scored.count:,}", primary, "95% interval", *others])
    times = ", ".join(f"{name} {each:.1f} s" for name, each in seconds.items())
    notes = dict.fromkeys(note for report in reports.values() for note in report.notes)
    skipped = (f"{name} was left out. {reason}" for name, reason in declined.items())
    yield "\n".join([f"Fitted and scored in: {times}.", *skipped, *notes])


@command("baseline")
@click.argument("name")
@click.argument("contract")
@click.option("--out", required=True, metavar="URL", help="Its extension names the format.")
@split_option
@click.option("--replace", is_flag=True, help="Overwrite what is at --out.")
@lines_option
@with_root
def baseline_command(
    name: str,
    contract: str,
    out: str,
    split: str,
    replace: bool,
    lines: Sequence[str],
    root: "Root",
) -> Outcome:
    """Fit one baseline, and write its predictions."""
    from spectrove.baselines.running import fit
    from spectrove.formats.files import check_free
    from spectrove.store.root import public_url

    check_free(out, None, replace=replace)
    rules = prepared(contract, [name], split, root, lines, build=False)
    fit(name, rules, root, lines).write(out, split, replace=replace)
    written = public_url(out)
    document = {"baseline": name, "contract": rules.name, "split": split, "out": written}
    return Outcome(
        document, f"Wrote the predictions of {name} for {rules.name} ({split}): {written}"
    )
