from spectrove.cli.exchange import rank_command as rank_command  # forward # noqa
