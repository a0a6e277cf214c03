"""Building the snapshot from the lake: each history's order, its changes, the alerts and their causes."""
