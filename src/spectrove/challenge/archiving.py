from spectrove.challenge.closing import copy_challenge as copy_challenge  # forward # noqa
