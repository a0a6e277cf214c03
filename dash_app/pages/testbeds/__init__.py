"""/testbeds."""
