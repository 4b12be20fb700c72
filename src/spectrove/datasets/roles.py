from spectrove.datasets.schema import role_in_name  # forward # noqa
