"""The derived, disposable summary of a lake that every query reads."""
