from spectrove.contracts.groups import check_groups as check_keys  # forward # noqa
