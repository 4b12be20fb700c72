"""`spectrove run` and `spectrove baseline`."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import click

from spectrove.cli.command import Outcome, command, lines_option, table, with_root
from spectrove.cli.scoring import command_line, registry_option, split_option
from spectrove.errors import GatedError, InputError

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
) -> "tuple[BenchmarkContract, Root]":
    """The contract, and a root with its datasets and those of any contract whose model it shares.

    Without `build`, datasets that are yet to be cut from a user's files go to a temporary root.
    """
    from spectrove.api.scores import prepare
    from spectrove.baselines.registry import check_baselines, method
    from spectrove.scoring.lookup import file_of, find_contract

    found = find_contract(contract, root, registry=registry)
    check_baselines(found)  # Mistakes are refused before anything is built.
    if found.data and file_of(contract):
        return _cut(prepare(found, root, registry=registry), contract, root, build=build)
    found.part(split)
    for name in names or [baseline.name for baseline in found.baselines]:
        method(name, found)
    for other in found.related:
        prepare(other, root, (), lines, build=build)
    return prepare(found, root, (), lines, build=build, registry=registry), root


def _cut(
    contract: "BenchmarkContract", url: str, root: "Root", *, build: bool
) -> "tuple[BenchmarkContract, Root]":
    from spectrove.baselines.geo import pinning
    from spectrove.building.missing import is_built
    from spectrove.store.root import Root, public_url

    if contract.is_pinned and all(is_built(name, root) for name in contract.datasets()):
        try:
            pinning.with_datasets(contract, url, root)
        except pinning.StaleError as stale:
            click.echo(f"The pinned datasets are used. {stale}", err=True)
        return contract, root
    if not (build and contract.is_pinned):
        work = "pinned" if build else "cut"
        advice = f"To keep the result, run: spectrove contract check {public_url(url)}"
        click.echo(f"{contract.name} is {work} for this command alone. {advice}", err=True)
    if not build:
        folder = click.get_current_context().with_resource(TemporaryDirectory(prefix="spectrove-"))
        root = Root.at(f"{folder}/public", private=f"{folder}/private")
    return pinning.with_datasets(contract, url, root), root


@command("run")
@click.argument("contract")
@click.option("--baseline", "names", multiple=True, metavar="NAME", help="Run just these.")
@split_option
@lines_option
@click.option("--workers", type=click.IntRange(1), help="The threads that build datasets.")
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
    from spectrove.api.scores import check_rules, with_skill
    from spectrove.audit.open_cuts import refuse_open_cuts
    from spectrove.audit.soundness import check_datasets
    from spectrove.baselines import registry as shipped
    from spectrove.baselines.interface import UnsuitedError
    from spectrove.baselines.running import fit
    from spectrove.scoring import groups
    from spectrove.scoring.lookup import is_shipped
    from spectrove.scoring.registry import Registry

    with ExitStack() as stack:
        if workers:
            import dask.config

            stack.enter_context(dask.config.set(num_workers=workers))
        rules, _ = prepared(contract, names, split, root, lines, build=True, registry=registry)
    standing = Registry.at(registry, root).standing(rules)
    if standing.status == "exploratory" and not is_shipped(rules):
        check_rules(rules, root, [split])
        check_datasets(rules, root)
        refuse_open_cuts(rules, root, root)
        with suppress(GatedError):
            groups.check_keys(rules, root)
    scored, digest = with_skill(rules, split, root), rules.content_hash()
    required = names or [each.name for each in rules.baselines]
    reports, seconds, declined = {}, {}, {}
    for name in names or shipped.names(rules):
        started = time.perf_counter()
        try:
            report = fit(name, scored, root, lines).score(split).replace(contract_hash=digest)
        except UnsuitedError as error:
            if name in required:
                raise
            declined[name] = str(error)
        else:
            reports[name] = report.replace(**standing._asdict(), command=command_line())
            seconds[name] = round(time.perf_counter() - started, 2)
    if not reports:
        reasons = "".join(f" {name}: {reason}" for name, reason in declined.items())
        raise InputError(
            f"No shipped baseline suits {rules.name}.{reasons} Its data is in {root}: score your "
            "own model with `spectrove score`."
        )
    document = {
        "contract": rules.name,
        "contract_hash": digest,
        "baselines": reports,
        "seconds": seconds,
        "declined": declined,
    }
    return Outcome(document, lambda: "\n\n".join(_paragraphs(reports, seconds, declined)))


def _paragraphs(
    reports: Mapping[str, "Report"], seconds: Mapping[str, float], declined: Mapping[str, str]
) -> Iterator[str]:
    from spectrove.scoring.display import number, span, standing

    first = next(iter(reports.values()))
    status = standing(first.status, first.registered)
    yield f"{first.contract} {first.contract_version}: {first.split}, {status}"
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
    rules, root = prepared(contract, [name], split, root, lines, build=False)
    fit(name, rules, root, lines).write(out, split, replace=replace)
    written = public_url(out)
    document = {"baseline": name, "contract": rules.name, "split": split, "out": written}
    return Outcome(
        document, f"Wrote the predictions of {name} for {rules.name} ({split}): {written}"
    )
