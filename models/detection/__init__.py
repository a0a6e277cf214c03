"""Finding steps in series: arrays in, segments out."""
