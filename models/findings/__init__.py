"""Grouping the tests that moved between two sides by their causes. docs/findings.md has the steps."""
