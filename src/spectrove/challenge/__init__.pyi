from .challenge import Challenge as Challenge
from .rerunning import rerun as rerun
