"""What surrounds a comparison: the choice of its sides, its explanations, and several in a row."""
