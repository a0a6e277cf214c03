"""A simulated CSIT lab with a known story (`story.py`), written as raw results for the real pipeline to ingest."""

from benchlake.etl.testbed.simulator.writer import write_lab

__all__ = ["write_lab"]
