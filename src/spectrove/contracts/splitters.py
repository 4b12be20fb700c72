"""A contract's `splitter`: settings that can be read and hashed without the splitter's code."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from spectrove import plugins
from spectrove.documents import Document, stated
from spectrove.errors import InputError

_BlockSize = Annotated[float, msgspec.Meta(gt=0)]
_Share = Annotated[float, msgspec.Meta(ge=0, lt=1)]
_PLUGIN = "plug-in"
_SCALES = ("correlation_km", "correlation_days")


class _Buffered(Document, frozen=True, kw_only=True, tag_field="method"):
    buffer: bool = True
    """Whether data is dropped until the splits are one correlation scale apart."""


class _BufferedInSpace(_Buffered, frozen=True, kw_only=True):
    buffer_km: Annotated[float, msgspec.Meta(ge=0)] | None = None
    """The buffer's width, if not `correlation_km`. The audit measures what a narrower one leaks."""


class BlockSettings(_BufferedInSpace, frozen=True, kw_only=True, tag="blocks"):
    """The settings of `splits.SpatioTemporalBlockSplit`."""

    spatial_block_km: _BlockSize | None = None
    temporal_block_days: _BlockSize | None = None
    test_fraction: _Share = 0.2
    val_fraction: _Share = 0.1
    seed: Annotated[int, msgspec.Meta(ge=0, lt=1 << 32)] = 0


class CausalSettings(_Buffered, frozen=True, kw_only=True, tag="causal"):
    """The settings of `splits.CausalTemporalSplit`."""

    train_end: str | int
    val_end: str | int


class PlatformSettings(_BufferedInSpace, frozen=True, kw_only=True, tag="platform"):
    """The settings of `splits.LeaveOnePlatformOut`."""

    platform_field: str = "platform_id"
    test: tuple[str | int, ...] = ()
    val: tuple[str | int, ...] | None = None


class RegionSettings(_BufferedInSpace, frozen=True, kw_only=True, tag="region"):
    """The settings of `splits.LeaveOneRegionOut`."""

    regions: dict[str, Any]
    """GeoJSON, or the [longitude, latitude] corners of each named polygon."""
    test: tuple[str, ...] = ()
    val: tuple[str, ...] | None = None


class PluginSettings(_BufferedInSpace, frozen=True, kw_only=True, tag=_PLUGIN):
    """Another package's splitter. A file has its name as `method`, and its settings beside that."""

    plugin: str
    plugin_settings: dict[str, Any] = {}


SplitterSettings = (
    BlockSettings | CausalSettings | PlatformSettings | RegionSettings | PluginSettings
)


def parse_splitter(contract: Mapping[str, Any], origin: str) -> dict[str, Any]:
    """A contract's keys, with a `Splitter` object or a plug-in's keys as `SplitterSettings`."""
    keys, given = dict(contract), contract.get("splitter")
    if isinstance(given, Document) and hasattr(given, "roles"):
        given = {"method": plugins.add("splitters", type(given)), **stated(given)}
        for name in given.keys() & _SCALES:
            if keys.setdefault(name, given[name]) != given.pop(name):
                raise InputError(f"{origin} and its splitter differ in {name}. Give it only once.")
    if not isinstance(given, Mapping) or not isinstance(method := given.get("method"), str):
        return keys
    try:
        json.dumps(dict(given), sort_keys=True)
    except TypeError as error:
        raise InputError(
            f"{origin}: splitter: {error}. A contract holds only numbers, text, lists and dicts."
        ) from error
    if method in plugins.built_in("splitters"):
        return keys | {"splitter": given}
    if misplaced := given.keys() & _SCALES:
        raise InputError(f"{origin}: splitter.{min(misplaced)}: move this key to the top level.")
    own = {key: value for key, value in given.items() if key != "method"}
    shared = {key: own.pop(key) for key in own.keys() & _BufferedInSpace.__struct_fields__}
    return keys | {
        "splitter": shared | {"method": _PLUGIN, "plugin": method, "plugin_settings": own}
    }


def format_splitter(contract: dict[str, Any]) -> dict[str, Any]:
    """The inverse of `parse_splitter`: a contract's keys as its file and its hash have them."""
    if (splitter := dict(contract.get("splitter", {}))).get("method") != _PLUGIN:
        return contract
    splitter["method"], own = splitter.pop("plugin"), splitter.pop("plugin_settings", {})
    return contract | {"splitter": splitter | own}


def plugin_schema() -> dict[str, Any]:
    """The JSON Schema of a plug-in's `splitter` in a file, to replace that of `PluginSettings`."""
    method = {"type": "string", "not": {"enum": list(plugins.built_in("splitters"))}}
    return {"type": "object", "properties": {"method": method}, "required": ["method"]}
