"""From raw result files to committed runs."""
