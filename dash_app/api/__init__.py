"""What programs read: the REST API, its OpenAPI description, and the metrics for Prometheus."""
