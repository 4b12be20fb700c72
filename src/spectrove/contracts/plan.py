"""Moved."""

from spectrove.contracts.terms import DataPlan as DataPlan  # forward # noqa
from spectrove.contracts.terms import FileRole as FileRole  # forward
from spectrove.contracts.terms import FileSettings as FileSettings  # forward
from spectrove.contracts.terms import BlockSettings as BlockSettings  # forward
from spectrove.contracts.terms import CausalSettings as CausalSettings  # forward
from spectrove.contracts.terms import PlatformSettings as PlatformSettings  # forward
from spectrove.contracts.terms import PluginSettings as PluginSettings  # forward
from spectrove.contracts.terms import RegionSettings as RegionSettings  # forward
from spectrove.contracts.terms import SplitterSettings as SplitterSettings  # forward
