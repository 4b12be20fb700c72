"""Look-up tables of the atmosphere's six transfer functions, from a radiative-transfer model."""
