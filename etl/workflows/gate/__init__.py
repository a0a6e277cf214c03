"""The CI gate: one build against its parent or its trend. It only reads the lake."""
