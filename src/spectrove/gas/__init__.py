"""Simulated gas sensors: direct absorption, wavelength modulation and NDIR."""

LINES_HELP = (
    "A HITRAN line file, for what is computed from one, such as a -hitran dataset or a gas recipe "
    "with `line_source: hitran`; may be repeated."
)
