from spectrove.baselines.selection import baseline_for as method  # forward # noqa
from spectrove.baselines.selection import check_baselines as check_baselines  # forward # noqa
from spectrove.baselines.selection import default_baselines as names  # forward # noqa
from spectrove.baselines.selection import suited_baselines as suited  # forward # noqa
