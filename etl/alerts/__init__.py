"""Alerts: made with the snapshot, and what people and programs then say of them."""
