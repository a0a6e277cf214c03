"""What produces results: the runner agent, and the simulated lab."""
