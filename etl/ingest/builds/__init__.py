"""Loading builds in the key layout, where the path of a file names its run."""
