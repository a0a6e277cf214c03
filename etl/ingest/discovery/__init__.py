"""Finding result files in a source, telling them apart, and remembering what each build's folder held."""
