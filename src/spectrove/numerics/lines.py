from spectrove.numerics.voigt import line_profiles as line_profiles  # forward # noqa
from spectrove.numerics.voigt import partition_sum as partition_sum  # forward # noqa
