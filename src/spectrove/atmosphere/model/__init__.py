"""The radiative-transfer model."""
