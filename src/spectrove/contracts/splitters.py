"""Moved."""

from spectrove.contracts.plan import BlockSettings as BlockSettings  # forward
from spectrove.contracts.plan import CausalSettings as CausalSettings  # forward
from spectrove.contracts.plan import PlatformSettings as PlatformSettings  # forward
from spectrove.contracts.plan import PluginSettings as PluginSettings  # forward
from spectrove.contracts.plan import RegionSettings as RegionSettings  # forward
from spectrove.contracts.plan import SplitterSettings as SplitterSettings  # forward
