"""The reports of a contract's baselines, side by side."""

from collections.abc import Iterator

from spectrove.contracts.registry import Standing
from spectrove.scoring.display import number, span
from spectrove.scoring.report import Report
from spectrove.text_tables import text_table

_SHOWN_SCORES = 4


class BaselineReports(dict[str, Report]):
    """Each baseline's report by name, as `Benchmark.run` gives them. It prints as a table."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        """How long each baseline took to fit and score."""
        self.declined: dict[str, str] = {}
        """Why each optional baseline that is missing could not be fitted."""

    def __str__(self) -> str:
        return "\n\n".join(self._paragraphs())

    def _paragraphs(self) -> Iterator[str]:
        first = next(iter(self.values()))
        status = Standing(first.status, first.registered)
        yield f"{first.contract} {first.contract_version}: {first.split}, {status}"
        for track, scored in first.tracks.items():
            if scored.status != "scored":
                continue
            primary, *others = list(scored.scores)[:_SHOWN_SCORES]
            rows = []
            for name, report in self.items():
                scores, intervals = report.tracks[track].scores, report.tracks[track].intervals
                cells = [number(scores[primary]), span(intervals.get(primary))]
                rows.append([name, *cells, *(number(scores[other]) for other in others)])
            yield text_table(
                rows, [f"{track}, n = {scored.count:,}", primary, "95% interval", *others]
            )
        times = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in self.seconds.items())
        notes = dict.fromkeys(note for report in self.values() for note in report.notes)
        skipped = (f"{name} was left out. {reason}" for name, reason in self.declined.items())
        yield "\n".join([f"Fitted and scored in: {times}.", *skipped, *notes])
