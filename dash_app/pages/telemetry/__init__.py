"""/telemetry."""
