"""What the evidence before and after a change says about its cause."""
