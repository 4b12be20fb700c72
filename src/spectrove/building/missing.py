from spectrove.building.recipes import build_missing as build_missing  # forward
from spectrove.building.recipes import ensure as ensure  # forward
