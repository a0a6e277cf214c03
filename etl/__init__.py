"""Results in: formats, storage, the lake and its queries."""
