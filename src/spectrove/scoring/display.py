"""Reports and contracts as text and as HTML, from the same tables."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from html import escape

from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.registry import Standing
from spectrove.contracts.terms import Field
from spectrove.scoring.report import Comparison, Figures, Interval, Report

Table = list[list[str]]
"""Its first row is the header."""


def number(value: float | None) -> str:
    """
    >>> number(2.84438788), number(0.0063124), number(None)
    ('2.8444', '0.0063124', '-')
    """
    return "-" if value is None else f"{value:.5g}"


def span(interval: Interval | None) -> str:
    return " to ".join(map(number, interval)) if interval else ""


def _title(report: Report) -> str:
    marks = [
        report.split,
        str(Standing(report.status, report.registered)),
        f"contract {report.contract_hash[:12]}",
    ]
    marks += ["single track"] * (report.single_track and len(report.tracks) > 1)
    return f"{report.contract} {report.contract_version}: {', '.join(marks)}"


def _track_tables(name: str, figures: Figures) -> Iterator[Table]:
    yield [[name, f"n = {figures.count:,}", "95% interval"]] + [
        [score, number(value), span(figures.intervals.get(score))]
        for score, value in figures.scores.items()
    ]
    if scores := [x for x in figures.scores if any(x in each for each in figures.skill.values())]:
        yield [["skill against", *scores]] + [
            [baseline, *(f"{skill[x]:+.3f}" if x in skill else "-" for x in scores)]
            for baseline, skill in figures.skill.items()
        ]


def _tables(report: Report) -> Iterator[Table]:
    yield from _track_tables(report.track, report.tracks[report.track])
    for variable, groups in report.breakdowns.items():
        if len(groups) > 1:
            names = [k for k, v in report.tracks[report.track].scores.items() if v is not None]
            yield [[variable, "n", *names]] + [
                [label, f"{each.count:,}", *(number(each.scores.get(name)) for name in names)]
                for label, each in groups.items()
            ]
    for name, track in report.tracks.items():
        if track.status == "scored" and name != report.track:
            yield from _track_tables(name, track)


def _remarks(report: Report) -> Iterator[str]:
    for name, track in report.tracks.items():
        if track.status == "not submitted":
            yield f"{name}: not submitted. Add --track {name}=FILE."
        elif track.status == "unavailable":
            yield f"{name}: unavailable, as the contract has no such reference."
        elif track.left_out:
            yield f"{name}: {track.left_out:,} reference values can't be scored, for any entry."
    if report.runtime_s is not None:
        yield f"Declared runtime: {number(report.runtime_s)} s."
    yield from report.notes


def _aligned(table: Table) -> str:
    # Importing tabulate would add a tenth to the time of scoring a table.
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    rows = [table[0], ["-" * width for width in widths], *table[1:]]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _text(title: str, tables: Sequence[Table], remarks: Sequence[str]) -> str:
    return "\n\n".join(filter(None, [title, *map(_aligned, tables), "\n".join(remarks)]))


def report_text(report: Report) -> str:
    return _text(_title(report), list(_tables(report)), list(_remarks(report)))


def report_html(report: Report) -> str:
    def html(table: Table) -> str:
        tags = itertools.chain(["th"], itertools.repeat("td"))
        rows = (
            "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
            for tag, row in zip(tags, table, strict=False)
        )
        return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"

    remarks = "".join(f"<p>{escape(each)}</p>" for each in _remarks(report))
    return f"<b>{escape(_title(report))}</b>{''.join(map(html, _tables(report)))}{remarks}"


def contract_facts(contract: BenchmarkContract, records: Mapping[str, int]) -> dict[str, str]:
    """What an entrant needs to know. `records` has the sizes of the datasets that are known."""

    def listed(fields: Mapping[str, Field]) -> str:
        return "\n".join(
            f"{name}({', '.join(each.dims)}){f' in {each.units}' * (each.units not in ('', '1'))}"
            for name, each in fields.items()
        )

    def sized(name: str) -> str:
        return f"{name} ({records[name]:,})" if name in records else name

    facts = {
        "contract": f"{contract.name} {contract.version}, {contract.content_hash()}",
        "title": contract.title,
        "task": f"{contract.task}, {contract.variant}",
        **{split: sized(part.dataset) for split, part in contract.parts.items()},
        "inputs": listed(contract.features),
        "predictions": listed(contract.predicted),
        "format": _format(contract),
        "formats asked for": ", ".join(contract.submission.formats),
        "scores": ", ".join(each.key for each in contract.metrics),
        "baselines": ", ".join(each.name for each in contract.baselines),
        "rules": contract.submission.rules,
        "same model as": contract.submission.same_model_as or "",
        "known faults": contract.known_faults,
    }
    return {key: text for key, text in facts.items() if text}


def _format(contract: BenchmarkContract) -> str:
    if not contract.by_record:
        members = ", and a dimension 'member'" * (contract.variant == "probabilistic")
        return f"netCDF or Zarr with the dataset's coordinates{members}"
    if all(len(each.dims) == 1 for each in contract.predicted.values()):
        columns = ", ".join(["record_id", *contract.predicted])
        return f"CSV, Parquet, netCDF or Zarr with the columns {columns}, rows in any order"
    return "HDF5, Zarr, netCDF or Parquet; --template FILE writes an example"


def comparison_text(comparison: Comparison) -> str:
    verdicts = {"a": "A is better", "b": "B is better", "tie": "a tie"}
    table = [["score", "A", "B", "A - B", "95% interval", ""]] + [
        [name, *map(number, (x.a, x.b, x.difference)), span(x.interval), verdicts[x.better]]
        for name, x in comparison.differences.items()
        if x.difference is not None
    ]
    return _text(f"{comparison.contract}: {comparison.split}", [table], comparison.notes)
