from spectrove.io.cells import PIECE_ROWS as PIECE_ROWS  # forward # noqa
from spectrove.io.cells import Texts as Texts  # forward # noqa
