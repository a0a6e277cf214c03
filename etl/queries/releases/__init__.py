"""What releases ran and measured."""
