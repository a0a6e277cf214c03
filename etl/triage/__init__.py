"""What people decided: statuses, merges and splits, notes, known issues and retired jobs."""
