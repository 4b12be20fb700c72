"""Small datasets from arrays, and pinned contracts on them, for the tests of scoring."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from spectrove.building.builder import build_source
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.pins import pinned
from spectrove.datasets.context import Context
from spectrove.datasets.schema import Description, Variable
from spectrove.geo import calendars
from spectrove.io.roots import root_at


@dataclass
class Arrays:
    description: Description
    values: dict

    def constants(self):
        return self.values

    def rows(self, dim, start, stop):
        return {}


def store(root, name, dataset, inputs=(), role="test", access="open"):
    """Build an xarray Dataset. Its variables are labels, unless they are among `inputs`."""
    variables, values = {}, {}
    for key, each in dataset.variables.items():
        kind = "coordinate" if key in dataset.coords else "input" if key in inputs else "label"
        values[key], units, attrs = each.to_numpy(), each.attrs.get("units", ""), {}
        if each.dtype.kind == "M":
            values[key], units = calendars.seconds(values[key]), calendars.UNITS
            attrs = {"calendar": calendars.GREGORIAN}
        dtype = "str" if each.dtype.kind in "OU" else values[key].dtype.name
        variables[key] = Variable(dims=each.dims, dtype=dtype, kind=kind, units=units, attrs=attrs)
    description = Description(
        name=name, role=role, sizes=dict(dataset.sizes), variables=variables, truth_access=access
    )
    build_source(Arrays(description, values), root_at(root), workers=1, replace=True)


def pin(root, text):
    return pinned(BenchmarkContract.parse(text), Context.at(root).dataset)


def records(count, **variables):
    ids = [f"id-{number:06x}" for number in range(count)]
    return xr.Dataset(
        {"x": ("record", np.arange(count, dtype=float)), **variables},
        {"record_id": ("record", ids)},
    )


def record_contract(root, truth, metrics, dims="[record]", more="", access="open"):
    """A contract that predicts `y` of the dataset `truth` from its `x`."""
    store(root, "own-test", truth, ["x"], access=access)
    return pin(
        root,
        f"""
name: own
version: 1.0.0
task: regression
metrics: {metrics}
inputs: [{{kind: records, variables: {{x: {{dims: [record]}}}}}}]
outputs: [{{kind: records, variables: {{y: {{dims: {dims}, units: K}}}}}}]
test: {{dataset: own-test}}
{more}
""",
    )
