"""A small source with one variable of each kind, for tests of the parts that know no physics."""

from dataclasses import dataclass

import numpy as np

from spectrove.datasets.schema import Description, Variable

SIGNAL = ("record", "sample")


@dataclass(frozen=True)
class Ramps:
    name: str = "ramps"
    role: str = "train"
    records: int = 300
    samples: int = 500
    seed: int = 0
    truth_access: str = "open"

    @property
    def description(self):
        return Description(
            name=self.name,
            role=self.role,
            sizes={"record": self.records, "sample": self.samples},
            variables={
                "record_id": Variable(dims=("record",), dtype="str", kind="coordinate"),
                "sample": Variable(dims=("sample",), dtype="int32", kind="coordinate"),
                "signal": Variable(dims=SIGNAL, dtype="float32", kind="input", shuffle="bit"),
                "slope": Variable(dims=("record",), dtype="float64", kind="label", units="m"),
                "clean": Variable(dims=SIGNAL, dtype="float32", kind="oracle"),
            },
            recipe={"seed": self.seed},
            tasks=("ramps",),
            truth_access=self.truth_access,
        )

    def constants(self):
        return {"sample": np.arange(self.samples)}

    def rows(self, dim, start, stop):
        row = np.arange(start, stop)
        slope = (row * 7919 + self.seed) % 1009 / 1009 + 0.5
        clean = slope[:, None] * np.arange(self.samples)
        noise = (row[:, None] * 31 + np.arange(self.samples) ** 2) % 97 / 97
        return {
            "record_id": np.array([f"é{each}" for each in row]),
            "signal": (clean + noise).astype("float32"),
            "slope": slope,
            "clean": clean.astype("float32"),
        }
