"""Runs every topic, one after another, each in a process of its own."""

import subprocess
import sys

TOPICS = (
    "gas_build",
    "scoring",
    "streaming",
    "atmosphere",
    "grid_scoring",
    "splitting",
    "interfaces",
    "own_data",
    "importing",
    "models",
    "regression",
    "metrics",
    "endless",
)

sys.exit(max(subprocess.call([sys.executable, "-m", f"benchmarks.{topic}"]) for topic in TOPICS))
