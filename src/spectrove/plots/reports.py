"""Pictures of a report: a panel for each curve and each breakdown of its primary score."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from spectrove.contracts.terms import LEAD
from spectrove.plots.style import COLOURS, MUTED, panels, plain
from spectrove.scoring.report import Curve, Figures, Report


def report_figure(report: Report) -> Figure:
    """A panel for each curve and breakdown; and one for the tracks, if there are several."""
    key = report.primary
    drawings = [partial(_curve, name, curve) for name, curve in report.curves.items()]
    for variable, groups in report.breakdowns.items():
        if len(groups) > 1:
            drawings.append(partial(_scores, key, variable, groups))
        if variable == LEAD and any(group.skill for group in groups.values()):
            drawings.append(partial(_skill, key, groups))
    scored = {name: track for name, track in report.tracks.items() if track.status == "scored"}
    if len(scored) > 1 or not drawings:
        drawings.append(partial(_scores, key, "track", scored))
    value = "undefined" if report.value is None else f"{report.value:.4g}"
    entry = f", {report.model}" if report.model else ""
    figure, axes = panels(f"{report.contract}{entry}: {key} {value}", len(drawings))
    for draw, axis in zip(drawings, axes, strict=True):
        draw(axis)
    return figure


def _curve(name: str, curve: Curve, axis: Any) -> None:
    values = np.array(curve.values, float)
    is_dense = len(values) > 100
    axis.plot(curve.at, values, **({"linewidth": 0.7} if is_dense else {"marker": "o"}))
    axis.set(xlabel=plain(f"{curve.over} ({curve.units})"), ylabel=plain(name))
    if (values > 0).any():
        axis.set(yscale="log", xscale="linear" if is_dense else "log")
    if (left_out := np.isnan(values)).any():
        height = axis.get_xaxis_transform()
        shading = {"color": MUTED, "alpha": 0.5, "linewidth": 0, "label": "left out"}
        axis.fill_between(curve.at, 0, 1, left_out, transform=height, **shading)
        axis.legend(loc="upper right")


def _scores(key: str, variable: str, groups: Mapping[str, Figures], axis: Any) -> None:
    """Each group's score, with its 95% interval."""
    scores = np.array([group.scores.get(key) for group in groups.values()], float)
    low, high = np.array([group.intervals.get(key, (np.nan,) * 2) for group in groups.values()]).T
    places = np.arange(len(groups))
    axis.vlines(places, low, high, COLOURS[0])
    axis.plot(places, scores, "o-" if variable == LEAD else "o")
    _label_groups(axis, variable, groups)
    axis.set_ylabel(plain(key))
    axis.set_ylim(bottom=min(0, axis.get_ylim()[0]))


def _skill(key: str, groups: Mapping[str, Figures], axis: Any) -> None:
    for baseline in dict.fromkeys(name for group in groups.values() for name in group.skill):
        skill = [group.skill.get(baseline, {}).get(key, np.nan) for group in groups.values()]
        axis.plot(skill, marker="o", label=plain(baseline))
    axis.axhline(0, color=MUTED, zorder=0)
    _label_groups(axis, LEAD, groups)
    axis.set_ylabel(plain(f"skill in {key}"))
    axis.legend(title="against", fontsize="small", frameon=False)


def _label_groups(axis: Any, variable: str, groups: Mapping[str, Figures]) -> None:
    step = -(-len(groups) // 12)
    names = [plain(name) for name in groups][::step]
    slant = {"rotation": 25, "ha": "right"} if sum(map(len, names)) > 40 else {}
    axis.set_xticks(range(0, len(groups), step), names, **slant)
    axis.set(xlabel=plain(variable), xlim=(-0.5, len(groups) - 0.5))
