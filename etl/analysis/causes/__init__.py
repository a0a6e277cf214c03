"""Reading the evidence for the cause of a change from the lake."""
