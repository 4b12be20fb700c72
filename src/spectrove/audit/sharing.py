from spectrove.audit.shared_data import shared_values as shared  # forward # noqa
