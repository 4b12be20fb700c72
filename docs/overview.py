"""Draws overview.png, the figure of the README."""

from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

import spectrove
from spectrove.plots.style import COLOURS, label, panels

figure, (gas, table, split) = panels("One store, one contract, one scorer", 3)

scans = spectrove.open("ch4-t1-train-v1").isel(record=slice(60)).load().sortby("concentration_ppm")
for rank, row in enumerate(range(-7, 0)):
    gas.plot(scans.raw_scan[row], linewidth=0.9, color=colormaps["viridis"](rank / 7.5))
gas.set(title="Methane laser spectroscopy", xlabel="sample", ylabel="detector signal")

radiance = spectrove.open("rtm-a-train-500").Lp0[:5]
table.semilogy(radiance.wavelength, radiance.T, linewidth=0.5)
table.set(title="Radiative-transfer emulation", ylim=(1e-3, 150))
table.set(xlabel=label(radiance.wavelength), ylabel="path radiance (mW/m²/sr/nm)")

grid = xr.Dataset(coords={"lat": np.arange(-30, 30, 0.25), "lon": np.arange(160, 260, 0.25)})
masks = spectrove.splits.SpatioTemporalBlockSplit(1500, None, correlation_km=300).split(grid)
colours = {"train": COLOURS[5], "val": COLOURS[4], "test": COLOURS[1]}
for role, colour in colours.items():
    split.pcolormesh(
        grid.lon, grid.lat, masks[role].where(masks[role]), cmap=ListedColormap([colour])
    )
patches = [Patch(color=colour, label=role) for role, colour in colours.items()]
split.legend(handles=patches, loc="lower center", ncols=3, fontsize="small")
split.set(title="Your own data, split with a buffer", xlabel="longitude", ylabel="latitude")

figure.savefig(Path(__file__).with_suffix(".png"), dpi=100)
