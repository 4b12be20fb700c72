"""The states that a split's inputs give."""

from collections.abc import Iterator

from spectrove.geo.calendars import Seconds
from spectrove.tasks.baselines.scene import Scene
from spectrove.tasks.fields import Grid, Values, empty_grid
from spectrove.tasks.steps import Step


def histories(scene: Scene) -> Iterator[tuple[Seconds, Values]]:
    """For each forecast, the times and states that it is given, oldest first."""
    history = scene.view["history"]
    offsets, unit = history.read(), history.variable.units
    for block in scene.view.blocks("init_time", "state"):
        times = Step.unit(unit, scene.calendar).shift(block["init_time"][:, None], offsets)
        yield from zip(times, block["state"], strict=True)


def on_grid(scene: Scene) -> Grid:
    """The observations as a sparse grid."""
    if isinstance(scene.observed, Grid):
        return scene.observed
    return scene.observed.binned(empty_grid(scene.times, scene.lat, scene.lon))
