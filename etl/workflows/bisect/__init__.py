"""Finding the commit that changed a benchmark."""
