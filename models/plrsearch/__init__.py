"""PLRsearch, the search of a soak test: the load at which a device loses a given share of its packets."""
