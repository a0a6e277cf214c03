"""Questions to a snapshot. A page, its CSV and the command line all ask through the same function."""
