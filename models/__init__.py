"""What results mean. No I/O."""
