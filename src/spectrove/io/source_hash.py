from spectrove.io.file_hash import file_hash as file_hash  # forward # noqa
