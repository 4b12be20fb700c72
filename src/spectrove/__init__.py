"""Scientific benchmarks as cloud-native data. Start with `Benchmark`.

The public names are listed in `__init__.pyi`. Each is imported on first use, so that nobody waits
for a library that their job doesn't need.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
