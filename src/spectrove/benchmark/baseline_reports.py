"""Running a contract's baselines, and their reports side by side."""

import time
from collections.abc import Sequence

from spectrove import plugins
from spectrove.baselines import selection
from spectrove.baselines.interface import Baseline, UnsuitedError
from spectrove.baselines.running import fit
from spectrove.benchmark.skill import KnownScores
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.registry import Standing
from spectrove.datasets.context import Context
from spectrove.errors import InputError
from spectrove.scoring.report import BaselineScores, Figures, Page, Report, Rows, span

_SHOWN_SCORES = 4


class BaselineReports(dict[str, Report]):
    """Each baseline's report by name, as `Benchmark.run` gives them. It prints as a table."""

    def __init__(self, frozen: BaselineScores) -> None:
        self.frozen = frozen
        """The figures of the models that were frozen as baselines, which can't be run."""
        self.seconds: dict[str, float] = {}
        """How long each baseline took to fit and score."""
        self.declined: dict[str, str] = {}
        """Why each optional baseline that is missing could not be fitted."""

    def __str__(self) -> str:
        first = next(iter(self.values()))
        standing = Standing(first.status, first.registered)
        times = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in self.seconds.items())
        remarks = [f"Fitted and scored in: {times}."]
        remarks += [f"{name} was left out. {reason}" for name, reason in self.declined.items()]
        remarks += dict.fromkeys(note for report in self.values() for note in report.notes)
        tracks = [name for name, track in first.tracks.items() if track.status == "scored"]
        title = f"{first.contract} {first.contract_version}: {first.split}, {standing}"
        return Page(title, [self._table(track) for track in tracks], remarks).text()

    def _table(self, track: str) -> Rows:
        figures: dict[str, Figures] = {name: report.tracks[track] for name, report in self.items()}
        first, units = next(iter(figures.values())), next(iter(self.values())).units
        for name, frozen in self.frozen.items():
            scores = {key: frozen.get(f"{track}/{key}") for key in first.scores}
            figures[f"{name} (frozen)"] = Figures(scores=scores)
        primary, *others = list(first.scores)[:_SHOWN_SCORES]
        table = [[f"{track}, n = {first.count:,}", primary, "95% interval", *others]]
        for name, own in figures.items():
            cells = [own.shown(primary, units), span(own.intervals.get(primary))]
            table.append([name, *cells, *(own.shown(other, units) for other in others)])
        return table


def run_baselines(
    contract: BenchmarkContract,
    context: Context,
    chosen: Sequence[str | Baseline],
    split: str,
    standing: Standing,
) -> BaselineReports:
    """Fit and score the `chosen` baselines or, if there are none, all that suit the contract."""
    known = KnownScores(contract, context)
    known.record()
    marks = known.on(split, compute=True)
    reports = BaselineReports({n: marks[n] for n in contract.frozen_baselines if n in marks})
    required = chosen or [baseline.name for baseline in contract.baselines]
    for baseline in chosen or selection.default_baselines(contract):
        try:
            fitted = known.fitted.pop(str(baseline), None) or fit(baseline, contract, context)
            started = time.perf_counter() - (fitted.fit_s or 0)
            report = fitted.score(split, marks)
        except Exception as error:
            # A plug-in's baseline that nobody asked for must not stop the others.
            if baseline in required or (
                baseline in plugins.built_in("baselines") and not isinstance(error, UnsuitedError)
            ):
                raise
            reports.declined[str(baseline)] = str(error)
        else:
            name = repr(baseline) if report.model in reports else report.model
            reports[name] = report.replace(model=name, **standing._asdict())
            reports.seconds[name] = round(time.perf_counter() - started, 2)
    if not reports:
        reasons = "".join(f" {name}: {reason}" for name, reason in reports.declined.items())
        raise InputError(
            f"No shipped baseline suits {contract.name}.{reasons} Its data is in "
            f"{context.root}: score your own model with `spectrove score`."
        )
    return reports
