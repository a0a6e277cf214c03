"""The health of the lab: its jobs, testbeds and failing tests."""
