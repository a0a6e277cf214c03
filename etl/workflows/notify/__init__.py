"""Telling people: the digest, its targets, and the record of what each was told."""
