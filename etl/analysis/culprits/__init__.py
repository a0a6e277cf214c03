"""Which commit caused an alert. `placing.place_alert` narrows its range by measurements, and ranks what is left."""
