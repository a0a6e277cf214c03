"""What the user and CI say about an ingest: its options, and the labels that results take from them."""
