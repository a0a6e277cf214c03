"""A comparison as a few findings, what people decided about them, and where its sign-off stands."""
