"""Looking after a lake: checking and repairing it, withdrawing runs, and registering it in AWS Glue."""
