"""The reports of a contract's baselines, side by side."""

from spectrove.contracts.registry import Standing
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
