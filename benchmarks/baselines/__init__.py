"""What a competent user would write without benchlake. Each is a program, timed as a whole."""
