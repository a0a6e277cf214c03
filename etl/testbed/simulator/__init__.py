"""Simulated CSIT labs, written as raw results for the real pipeline to ingest.

`write_lab` writes the demo's lab, whose events are listed in `story.py`. `write_sized_lab` writes a lab of any size,
with files as heavy as CSIT's and with planted changes.
"""

from benchlake.etl.testbed.simulator.sized_lab import LabSize, LabTruth, write_sized_lab
from benchlake.etl.testbed.simulator.writer import write_lab

__all__ = ["LabSize", "LabTruth", "write_lab", "write_sized_lab"]
