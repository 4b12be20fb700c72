"""Named polygons, from GeoJSON or corners, and the points in them."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from spectrove.array_types import Floats, Integers
from spectrove.errors import InputError, require
from spectrove.io.roots import open_file


def region_of_points(regions: object, lat: Floats, lon: Floats) -> tuple[Integers, list[str]]:
    """The first region that holds each point, or -1, and the regions' names."""
    shapely = require("shapely", "geo")
    try:
        polygons = {name: _polygons(shapely, area) for name, area in _named(regions).items()}
    except (ValueError, TypeError, KeyError, shapely.errors.ShapelyError) as error:
        raise InputError(
            f"The regions can't be read: {error}. Give GeoJSON, or polygons by name, each a list "
            "of three or more (longitude, latitude) corners."
        ) from error
    region = np.full(len(lat), -1, np.intp)
    for number, parts in enumerate(polygons.values()):
        for part in parts:
            west = part.bounds[0]
            inside = shapely.intersects_xy(part, west + (lon - west) % 360, lat)
            region[inside & (region < 0)] = number
    return region, list(polygons)


def _named(regions: Any) -> dict[str, Any]:
    if isinstance(regions, str) and regions.lstrip().startswith("{"):
        regions = json.loads(regions)
    elif isinstance(regions, str | os.PathLike):
        with open_file(regions) as file:
            regions = json.load(file)
    regions = getattr(regions, "__geo_interface__", regions)
    if isinstance(regions, Mapping):
        if not isinstance(regions.get("type"), str):
            return {str(name): area for name, area in regions.items()}
        regions = regions.get("features", [regions])
    names = [_name(region) or str(number) for number, region in enumerate(regions)]
    if not names or len(set(names)) < len(names):
        raise ValueError("each needs a name of its own")
    return dict(zip(names, regions, strict=True))


def _name(region: object) -> str:
    if not isinstance(region, Mapping):
        return ""
    return str((region.get("properties") or {}).get("name") or region.get("id", ""))


def _polygons(shapely: Any, region: Any) -> list[Any]:
    is_geojson = isinstance(region, Mapping) or hasattr(region, "__geo_interface__")
    geometry = shapely.geometry.shape(region) if is_geojson else shapely.Polygon(region)
    parts = shapely.get_parts(geometry)
    if not len(parts) or any(part.geom_type != "Polygon" or part.is_empty for part in parts):
        raise ValueError(f"a {geometry.geom_type} is no area")
    return [_unwrapped(shapely, part) for part in parts]


def _unwrapped(shapely: Any, polygon: Any) -> Any:
    """The polygon with no jump at the date line. One that circles a pole is closed over it."""
    rings: list[list[tuple[float, float]]] = []
    for ring in shapely.get_rings(polygon):
        lon, lat = shapely.get_coordinates(ring).T
        # An edge takes the short way, unless it is drawn to the side of the map.
        steps = np.diff(lon)
        to_side = np.isin(lon[:-1], (-180, 180, 360)) | np.isin(lon[1:], (-180, 180, 360))
        turns = np.where((abs(steps) > 180) & ~to_side, np.sign(steps), 0)
        lon = lon - 360 * np.concatenate([[0], np.cumsum(turns)])
        if rings:
            lon += 360 * np.ceil((min(rings[0])[0] - lon.min()) / 360)
        corners = list(zip(lon, lat, strict=True))
        if turns.sum():
            pole = np.copysign(90, lat.mean())
            corners += [(lon[-1], pole), (lon[0], pole)]
        rings.append(corners)
    return shapely.Polygon(rings[0], rings[1:])
