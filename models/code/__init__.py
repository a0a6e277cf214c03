"""The code under test: its commits, and which of them likely caused a change."""
